package api

import "time"

// A LeaseRequest asks for whole nodes: by flavor, by resource class or by name.
type LeaseRequest struct {
	Flavor        string   `json:"flavor,omitempty"`
	ResourceClass string   `json:"resource_class,omitempty"`
	Nodes         []string `json:"nodes,omitempty" doc:"An admin may name a node that is down."`
	Count         int      `json:"count,omitempty" doc:"By default one, or all that are named."`
	Description   string   `json:"description,omitempty"`
	Holder        string   `json:"holder,omitempty" doc:"Whom it is for, as free text."`
	TTL           string   `json:"ttl,omitempty" example:"8h" doc:"How long it lasts once granted. By default, until it is released."`
	Wait          bool     `json:"wait,omitempty" doc:"Queue for the nodes, rather than be refused."`
}

// A Lease is whole nodes given to one owner.
type Lease struct {
	ID          string   `json:"id"`
	Nodes       []string `json:"nodes" nullable:"false"`
	Owner       string   `json:"owner"`
	Holder      string   `json:"holder,omitempty" doc:"Whom its owner has it for, as free text."`
	Description string   `json:"description"`
	State       string   `json:"state" doc:"waiting, active, released or expired."`
	Waiting     string   `json:"waiting,omitempty" doc:"Why it has no nodes yet."`
	Job         string   `json:"job,omitempty" doc:"The job that has it, and will release it."`

	AskedAt   time.Time `json:"asked_at"`
	GrantedAt time.Time `json:"granted_at,omitzero"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
}

// A LeasePage is part of a list of leases, newest first.
type LeasePage struct {
	Leases []Lease `json:"leases" nullable:"false"`
	Next   string  `json:"next,omitempty" doc:"The cursor of the next page, if there may be one."`
}

// A Renewal asks for a lease to last longer.
type Renewal struct {
	TTL string `json:"ttl,omitempty" example:"8h" doc:"From now. By default, as long as it was last given."`
}

// A Reimage asks for a node to be reimaged.
type Reimage struct {
	OSType    string `json:"os_type,omitempty"`
	OSVersion string `json:"os_version,omitempty"`
	SSHKey    string `json:"ssh_key,omitempty" doc:"A public key, as one line."`
}

// A PowerRequest asks for a node's power to be switched, or read.
type PowerRequest struct {
	Action string `json:"action" doc:"on, off, cycle or status."`
}

// An Operation is a change to a machine, made from a runner.
type Operation struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Owner   string `json:"owner"`
	State   State  `json:"state"`
	Waiting string `json:"waiting,omitempty" doc:"Why a step has not started."`
	Result  string `json:"result" doc:"Its last step's termination message. Of power, on or off."`
	Runs    []Run  `json:"runs" nullable:"false" doc:"One for each step that has started."`
}
