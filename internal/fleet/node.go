package fleet

import (
	"cmp"
	"time"
)

// A Node is a machine.
type Node struct {
	Name          string
	Agent         string // the id of its own agent, if it has one
	ResourceClass string
	Inventory     Inventory
	Enrolment     Enrolment
	Facts         Facts
	Holds         []Hold
	Joined        time.Time
}

// Host returns the address at which other machines reach what listens on the node.
func (n Node) Host() string { return cmp.Or(n.Inventory.Address, n.Facts.Seen, n.Name) }

// Facts are what an agent reports of its node.
type Facts struct {
	Hostname string    `json:"hostname,omitempty"`
	Platform string    `json:"platform,omitempty"` // as "linux/amd64"
	Slots    int       `json:"slots"`              // how many runs it takes at once
	Capacity Resources `json:"capacity"`
	Devices  Devices   `json:"devices,omitempty"` // which Capacity counts. Kubernetes keeps its own to itself.
	// Cgroups is "v1" or "v2" where memory limits are enforced. Otherwise it is
	// empty, and NoCgroups says why.
	Cgroups   string `json:"cgroups,omitempty"`
	NoCgroups string `json:"no_cgroups,omitempty"`
	RunAs     string `json:"run_as,omitempty"` // the account that runs have
	// Confined is set when that account is not the agent's own.
	Confined bool `json:"confined,omitempty"`
	// Ahead is set by an agent that takes runs before they have a slot.
	Ahead bool `json:"ahead,omitempty"`
	// Hypervisor is set by an agent that runs VMs. It then takes no other work, unless Mixed.
	Hypervisor bool `json:"hypervisor,omitempty"`
	Mixed      bool `json:"mixed,omitempty"`
	// Role is set if the node stands for a Kubernetes cluster. Namespaces are those of its pods, with spaces between.
	Role       ClusterRole `json:"role,omitempty"`
	Namespaces string      `json:"namespaces,omitempty"`
	// Cluster is set for a member of one. Hostname is then its name in Kubernetes.
	Cluster      string `json:"cluster,omitempty"`
	NotReady     bool   `json:"not_ready,omitempty"`
	Labels       string `json:"labels,omitempty"` // a line of NAME=value for each
	ControlPlane bool   `json:"control_plane,omitempty"`
	// Seen is the address that its link comes from. The server fills it in.
	Seen string `json:"seen,omitempty"`
}

// InKubernetes reports whether the node is a cluster, or a member of one.
func (f Facts) InKubernetes() bool { return f.Role != "" || f.Cluster != "" }

// A Hold is one reason that a node takes no work.
type Hold struct {
	ID     string
	Owner  HoldOwner
	By     string // the person's name, or what placed it
	Reason string
	At     time.Time
	Drain  bool // the node's instances are to move
}

// A HoldOwner is the kind of party that placed a hold, and so may lift it.
type HoldOwner string

// The owners of holds.
const (
	HeldByPerson HoldOwner = "person" // automation never lifts or overwrites these
	HeldByLedger HoldOwner = "ledger"
	HeldByHealth HoldOwner = "health-check"
	HeldByCordon HoldOwner = "cordon" // somebody else's, in Kubernetes, where alone it can be lifted
	// These two are placed by automation, and lifted only by a person.
	HeldByReimage HoldOwner = "reimage"
	HeldByPattern HoldOwner = "ansible"
	// HeldByTenant is placed by a user who had the node, within the brake. They or an admin lift it.
	HeldByTenant HoldOwner = "tenant"
)

// A NodeState sums up whether a node takes work.
type NodeState string

// The states of a node.
const (
	NodeUp          NodeState = "up"
	NodeSuspect     NodeState = "suspect" // it takes work warily
	NodeDown        NodeState = "down"
	NodeUnreachable NodeState = "unreachable"
)

// State returns the node's state. A hold counts before silence, since it
// still stands when the node answers again.
func (n *Node) State(reachable, suspect bool) NodeState {
	switch {
	case len(n.Holds) > 0:
		return NodeDown
	case !reachable:
		return NodeUnreachable
	case suspect:
		return NodeSuspect
	default:
		return NodeUp
	}
}
