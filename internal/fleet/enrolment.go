package fleet

import (
	"slices"
	"time"
)

// HeldByEnrolment owns the hold of a node that is yet to be made available. Only a person lifts it.
const HeldByEnrolment HoldOwner = "enrolment"

// The stages of enrolment.
const (
	StageEnroll     = "enroll"
	StageManageable = "manageable"
	StageAvailable  = "available"
)

// The states of a deployment.
const (
	Deploying    = "deploying"
	Deployed     = "active"
	DeployFailed = "deploy failed"
)

// An Object is the text of a JSON object that ostler keeps for a client, or "" for an empty one.
type Object string

// An Enrolment is what bare metal clients know of a node besides its inventory. The zero value suits
// a node that they have never touched. Its JSON is a stored format, and it is replaced whole.
type Enrolment struct {
	UUID string `json:"uuid,omitempty"` // by default, one that is derived from the node
	// Alias is their name for the node, where Aliased is set. It may be empty.
	Aliased     bool   `json:"aliased,omitempty"`
	Alias       string `json:"alias,omitempty"`
	Driver      string `json:"driver,omitempty"`
	Description string `json:"description,omitempty"`
	Owner       string `json:"owner,omitempty"` // free text, which grants nothing
	Group       string `json:"group,omitempty"`
	Chassis     string `json:"chassis,omitempty"`
	Extra       Object `json:"extra,omitempty"`
	DriverInfo  Object `json:"driver_info,omitempty"` // what Inventory.Power does not hold
	// InstanceInfo says what the next deployment is to install.
	InstanceInfo Object `json:"instance_info,omitempty"`
	// Literal says of a property whether it was given as JSON other than a string.
	Literal map[string]bool `json:"literal,omitempty"`
	// Managed tells the two stages apart while the node has a hold of HeldByEnrolment.
	Managed bool `json:"managed,omitempty"`

	Power       string    `json:"power,omitempty"` // on or off, as last seen
	LastError   string    `json:"last_error,omitempty"`
	Use         Use       `json:"use,omitzero"`
	Updated     time.Time `json:"updated,omitzero"`
	Provisioned time.Time `json:"provisioned,omitzero"`
}

// A Use is what one lease has made of a node. It means nothing once the node has left that lease.
type Use struct {
	Lease      string      `json:"lease,omitempty"`
	Instance   string      `json:"instance,omitempty"`
	Allocation *Allocation `json:"allocation,omitempty"`
	Deployment string      `json:"deployment,omitempty"`
	Operation  string      `json:"operation,omitempty"` // the reimage, while it is Deploying
	Protected  bool        `json:"protected,omitempty"`
	Protection string      `json:"protection,omitempty"` // the reason
}

// An Allocation is a request for one node. Its JSON is a stored format.
type Allocation struct {
	UUID       string    `json:"uuid"`
	Name       string    `json:"name,omitempty"`
	Owner      string    `json:"owner"`
	Class      string    `json:"class,omitempty"`
	Traits     []string  `json:"traits,omitempty"`
	Candidates []string  `json:"candidates,omitempty"`
	Extra      Object    `json:"extra,omitempty"`
	Node       string    `json:"node,omitempty"`  // the UUID of the one that it got
	Error      string    `json:"error,omitempty"` // why it got none
	Created    time.Time `json:"created"`
	Updated    time.Time `json:"updated,omitzero"`
}

// Stage returns how far the node's enrolment has come.
func (n *Node) Stage() string {
	switch {
	case !slices.ContainsFunc(n.Holds, func(h Hold) bool { return h.Owner == HeldByEnrolment }):
		return StageAvailable
	case n.Enrolment.Managed:
		return StageManageable
	}
	return StageEnroll
}

// Alias returns the name by which bare metal clients know the node, which may be empty.
func (n *Node) Alias() string {
	if n.Enrolment.Aliased {
		return n.Enrolment.Alias
	}
	return n.Name
}
