package api

import "time"

// A Status is the fleet at a glance.
type Status struct {
	Concerns     []Concern `json:"concerns" nullable:"false" doc:"What is wrong, the most urgent first."`
	MoreConcerns int       `json:"more_concerns" doc:"How many are left out."`
	Classes      []Class   `json:"classes" nullable:"false"`
	Work         Work      `json:"work"`
}

// The subjects of concerns.
const (
	AboutSite    = "site"
	AboutNode    = "node"
	AboutService = "service"
	AboutVM      = "vm"
	AboutLease   = "lease"
	AboutJob     = "job"
	// AboutOperation is a reimage or a change of power. The concern has its node's name.
	AboutOperation = "operation"
)

// Stuck is the state of work that waits for something that will not come until a person acts.
const Stuck = "stuck"

// A Concern is one thing that is wrong.
type Concern struct {
	About       string    `json:"about" doc:"site, node, service, vm, lease, job, or operation, which is named by its node. Only its owner is told that a lease is expiring."`
	Name        string    `json:"name"`
	Title       string    `json:"title,omitempty" doc:"Whose and what it is, where its name does not say."`
	State       string    `json:"state" doc:"A word for its condition, such as down, braked or failed."`
	Reason      string    `json:"reason"`
	Remedy      string    `json:"hint,omitempty" doc:"What a person can do about it, where its reason does not say."`
	Since       time.Time `json:"since,omitzero"`
	NeedsPerson bool      `json:"needs_person" doc:"Nobody has chosen it, and it will not mend itself."`
	Convicting  int       `json:"convicting_runs,omitempty" doc:"How many runs are behind a node's verdict."`
}

// A Class is the nodes of one resource class.
type Class struct {
	Name        string `json:"name" doc:"Empty for the nodes that have none."`
	Up          int    `json:"up"`
	Suspect     int    `json:"suspect"`
	Down        int    `json:"down"`
	Unreachable int    `json:"unreachable"`
	Leased      int    `json:"leased"`
	Slots       int    `json:"slots"`
	Running     int    `json:"running"`
	Brake       Brake  `json:"brake"`
	Nodes       []Cell `json:"nodes,omitempty" doc:"Only if they were asked for."`
}

// Size counts the class's nodes.
func (c Class) Size() int { return c.Up + c.Suspect + c.Down + c.Unreachable }

// A Brake bounds how many of a class's nodes job outcomes may hold.
type Brake struct {
	Held   int `json:"held"`
	Limit  int `json:"limit"`
	Braked int `json:"braked" doc:"The convicted nodes that it keeps in service. It is engaged while there are any."`
}

// A Cell is the least that a map of the fleet shows of a node.
type Cell struct {
	Name    string `json:"name"`
	State   string `json:"state"`
	Running int    `json:"running,omitempty"`
	VMs     int    `json:"vms,omitempty"`
	Leased  bool   `json:"leased,omitempty"`
}

// Work counts what has not ended.
type Work struct {
	Jobs         int `json:"jobs"`
	QueuedTasks  int `json:"queued_tasks"`
	RunningTasks int `json:"running_tasks"`
	Services     int `json:"services"`
	VMs          int `json:"vms"`
}

// A Version changes with every commit.
type Version struct {
	Version string `json:"version"`
}

// A SignInLink signs one browser in to the dashboard.
type SignInLink struct {
	Path      string    `json:"path" doc:"To follow the server's URL."`
	ExpiresAt time.Time `json:"expires_at"`
}
