package api

import "time"

// A Node is a machine.
type Node struct {
	Name          string    `json:"name"`
	State         string    `json:"state" doc:"up, suspect, down or unreachable. A node with a hold is down, whether it answers or not."`
	ResourceClass *string   `json:"resource_class"`
	Holds         []Hold    `json:"holds" nullable:"false"`
	Lease         *Tenancy  `json:"lease,omitempty" doc:"The lease that has it."`
	Busy          string    `json:"busy,omitempty" doc:"The step against it that keeps it from being given out."`
	Reachable     bool      `json:"reachable"`
	SilentSince   time.Time `json:"silent_since,omitzero" doc:"When its link was lost, or the server started if that was later."`
	Stalled       string    `json:"stalled,omitempty" doc:"Why it is unreachable although its agent answers."`
	RevokedAt     time.Time `json:"revoked_at,omitzero" doc:"When its certificate was revoked, until it enrols again."`

	Address      string              `json:"address,omitempty" doc:"By which runners reach it, if that is not its name."`
	Properties   map[string]string   `json:"properties" doc:"What an admin has set, over what its agent reports."`
	Traits       []string            `json:"traits" nullable:"false"`
	Capabilities map[string][]string `json:"capabilities"`
	HasAgent     bool                `json:"has_agent"`
	Runner       bool                `json:"runner" doc:"Its agent runs the steps against other nodes, and no ordinary jobs."`
	Hypervisor   bool                `json:"hypervisor" doc:"It runs VMs."`
	VMs          int                 `json:"vms" doc:"How many of the site's have something on it."`
	Kubernetes   string              `json:"kubernetes,omitempty" doc:"Of a node that stands for a cluster: executor or guard."`
	Cluster      string              `json:"cluster,omitempty" doc:"The cluster that it is a member of."`
	Power        *Controller         `json:"power,omitempty"`

	Suspicion string   `json:"suspicion,omitempty" doc:"Why it is suspect."`
	Evidence  float64  `json:"evidence" doc:"How much of what would convict it there is, from 0 to 1."`
	Verdict   *Verdict `json:"verdict,omitempty" doc:"The latest against it, until a person brings it up."`

	Hostname string `json:"hostname"`
	Platform string `json:"platform"`
	RunAs    string `json:"run_as" doc:"The account that its runs have."`
	Capacity Amount `json:"capacity"`
	Used     Amount `json:"used"`

	Devices []Device `json:"devices,omitempty"`

	MemoryLimits MemoryLimits `json:"memory_limits"`
	JoinedAt     time.Time    `json:"joined_at"`
}

// A NodeDetail is a node with what runs on it.
type NodeDetail struct {
	Node
	Runs        []Run    `json:"runs" nullable:"false"`
	Convicting  []Run    `json:"convicting_runs" nullable:"false" doc:"The runs behind its verdict, as far as history still has them."`
	UnknownRuns []string `json:"unknown_runs" nullable:"false" doc:"Runs that the node has and the server does not. They keep their resources."`
}

// An Amount is what a node has, or what its runs have asked for.
type Amount struct {
	Slots       int            `json:"slots"`
	CPU         float64        `json:"cpu"`
	MemoryBytes int64          `json:"memory_bytes"`
	Resources   map[string]int `json:"resources,omitempty" doc:"The countable ones, such as gpu."`
}

// A Device is one of a node's countable resources.
type Device struct {
	Resource   string    `json:"resource"`
	ID         string    `json:"id"`
	Run        string    `json:"run,omitempty" doc:"The live run that has it."`
	Fault      string    `json:"fault,omitempty" doc:"Why it is out of service, until its node is brought up."`
	Since      time.Time `json:"since,omitzero"`
	Convicting []string  `json:"convicting_runs,omitempty"`
}

// MemoryLimits says whether a node holds runs to the memory that they ask for.
type MemoryLimits struct {
	Enforced bool   `json:"enforced"`
	Cgroups  string `json:"cgroups,omitempty" doc:"v1 or v2."`
	Reason   string `json:"reason,omitempty" doc:"Why they are not enforced."`
}

// A Hold is one reason that a node takes no work.
type Hold struct {
	ID     string    `json:"id"`
	Reason string    `json:"reason"`
	By     string    `json:"by"`
	Owner  string    `json:"owner" doc:"person, ledger or health-check. Automation lifts only its own."`
	At     time.Time `json:"at"`
	Drain  bool      `json:"drain,omitempty" doc:"The node's instances are to move."`
}

// A Tenancy is a lease as one of its nodes shows it.
type Tenancy struct {
	ID          string    `json:"id"`
	Owner       string    `json:"owner"`
	Holder      string    `json:"holder,omitempty" doc:"Whom its owner has it for, as free text."`
	Description string    `json:"description"`
	Since       time.Time `json:"since"`
	ExpiresAt   time.Time `json:"expires_at,omitzero"`
}

// A Verdict is the finding that a node was at fault.
type Verdict struct {
	At       time.Time `json:"at"`
	Reason   string    `json:"reason"`
	Runs     []string  `json:"runs" nullable:"false" doc:"The ids of the failed runs behind it."`
	Phase    string    `json:"phase" doc:"held, probation, braked, or empty once the node is back in full service."`
	Relapses int       `json:"relapses"`
	Until    time.Time `json:"until,omitzero" doc:"When a held node may go on probation. Absent if it waits for a person."`
}

// A HoldRequest asks for a node to be marked down.
type HoldRequest struct {
	Reason string `json:"reason"`
	Drain  bool   `json:"drain,omitempty" doc:"Also move its services' instances to other nodes."`
}

// A Lift says which of a node's holds to lift. The zero Lift means its only hold, and is refused
// if it has several. A device that is out of service counts as a hold, and its id is as "gpu=0".
type Lift struct {
	All     bool     `query:"all" json:",omitempty" doc:"Lift every hold, and start the evidence afresh."`
	Reason  string   `query:"reason" json:",omitempty" doc:"Lift the holds that have this reason."`
	Holds   []string `query:"holds" json:",omitempty" doc:"Lift the holds that have these ids, and return these devices, as gpu=0, to service."`
	Shown   bool     `query:"shown" json:",omitempty" doc:"holds has all that a person was shown. Pass over any that has gone, and start the evidence afresh if no other has come."`
	Provide bool     `query:"provide" json:",omitempty" doc:"Also make a node that is only enrolled available."`
}

// Removed names what a request removed.
type Removed struct {
	Name string `json:"name"`
}

// An Enrolment asks for a new node to be admitted.
type Enrolment struct {
	Name      string `json:"name"`
	PublicKey []byte `json:"public_key" doc:"The agent's key, as PKIX DER."`
}

// Enrolled is what an agent needs to open its link.
type Enrolled struct {
	Certificate string `json:"certificate" doc:"PEM."`
	CA          string `json:"ca" doc:"PEM."`
}
