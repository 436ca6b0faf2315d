package api

import "time"

// A NodeSpec is all that an admin says of a node. The keys are those of its file.
type NodeSpec struct {
	Name          string              `json:"name"`
	ResourceClass string              `json:"resource_class,omitempty" doc:"At most 80 characters. By default, none."`
	Address       string              `json:"address,omitempty" doc:"The host name or address by which runners reach it. By default, its name."`
	Properties    map[string]string   `json:"properties,omitempty" doc:"cpus, memory_mb and local_gb are numbers, written as text."`
	Traits        []string            `json:"traits,omitempty"`
	Capabilities  map[string][]string `json:"capabilities,omitempty"`
	Runner        bool                `json:"runner,omitempty" doc:"Its agent runs the steps against other nodes, and no ordinary jobs."`
	Power         PowerSpec           `json:"power,omitzero"`
}

// A PowerSpec says how a node's power is switched: through IPMI at Address, or by Command.
type PowerSpec struct {
	Address     string   `json:"address,omitempty" doc:"The BMC's host, or host:port."`
	User        string   `json:"user,omitempty"`
	Password    string   `json:"password,omitempty" doc:"Never shown. If it is left out, the stored one is kept while the address stays the same."`
	CipherSuite int      `json:"cipher_suite,omitempty"`
	Command     []string `json:"command,omitempty"`
}

// A Controller is a node's power controller as it is shown. All but its kind is for admins.
type Controller struct {
	Kind        string   `json:"kind" doc:"ipmi or command."`
	Address     string   `json:"address,omitempty"`
	User        string   `json:"user,omitempty"`
	HasPassword bool     `json:"has_password,omitempty"`
	CipherSuite int      `json:"cipher_suite,omitempty"`
	Command     []string `json:"command,omitempty"`
}

// A NodeChange changes part of what is said of a node, and leaves the rest.
// What it removes goes before what it sets, and empty text clears a field.
type NodeChange struct {
	ResourceClass *string             `json:"resource_class,omitempty"`
	Address       *string             `json:"address,omitempty"`
	Runner        *bool               `json:"runner,omitempty"`
	Properties    map[string]string   `json:"properties,omitempty"`
	Traits        []string            `json:"traits,omitempty"`
	Capabilities  map[string][]string `json:"capabilities,omitempty"`

	BMC            *string  `json:"bmc,omitempty" doc:"A new address forgets the stored password."`
	BMCUser        *string  `json:"bmc_user,omitempty"`
	BMCPassword    *string  `json:"bmc_password,omitempty"`
	BMCCipherSuite *int     `json:"bmc_cipher_suite,omitempty"`
	PowerCommand   []string `json:"power_command,omitempty"`

	RemoveProperties   []string `json:"remove_properties,omitempty"`
	RemoveTraits       []string `json:"remove_traits,omitempty"`
	RemoveCapabilities []string `json:"remove_capabilities,omitempty"`
	ClearTraits        bool     `json:"clear_traits,omitempty"`
	ClearCapabilities  bool     `json:"clear_capabilities,omitempty"`
	ClearPower         bool     `json:"clear_power,omitempty"`
}

// A NodeEntry is a change to a node that need not be there yet.
type NodeEntry struct {
	Name string `json:"name"`
	NodeChange
	Hold  string      `json:"hold,omitempty" doc:"The reason for a hold that it is to have. Leaving it out lifts none."`
	Lease *EntryLease `json:"lease,omitempty" doc:"A lease that it is to have, even if it is down. Leaving it out releases none."`

	Enrolment *EntryEnrolment `json:"enrolment,omitempty"`
}

// An EntryLease is a node's lease as another program had it.
type EntryLease struct {
	Owner       string    `json:"owner,omitempty" doc:"The user who may release it. By default, the caller."`
	Holder      string    `json:"holder,omitempty"`
	Description string    `json:"description,omitempty"`
	Since       time.Time `json:"since,omitzero"`
}

// An Import adds or changes many nodes, all or none.
type Import struct {
	Nodes  []NodeEntry `json:"nodes" nullable:"false"`
	DryRun bool        `json:"dry_run,omitempty" doc:"Say what would become of each, and change nothing."`
}

// A Flavor is a named request: one node of a class, or a share of CPU and
// memory. The keys are those of its file. Replies use no key of Nova's but disk.
type Flavor struct {
	Name            string            `json:"name"`
	Resources       map[string]string `json:"resources,omitempty" doc:"One resource class, with the amount 1."`
	CPU             string            `json:"cpu,omitempty" example:"2" doc:"The share or, beside a class, what a node that has no class must have."`
	Memory          string            `json:"memory,omitempty" example:"4Gi" doc:"As cpu."`
	Capabilities    map[string]string `json:"capabilities,omitempty" doc:"A value, or one of Nova's operators and its operands."`
	Traits          []string          `json:"traits,omitempty"`
	ForbiddenTraits []string          `json:"forbidden_traits,omitempty"`

	VCPUs      string            `json:"vcpus,omitempty" doc:"Nova's name for cpu."`
	RAM        string            `json:"ram,omitempty" doc:"Nova's name for memory, in MiB."`
	Disk       string            `json:"disk,omitempty" doc:"The least local_gb."`
	ExtraSpecs map[string]string `json:"extra_specs,omitempty" doc:"Nova's resources:, capabilities: and trait: keys."`
}

// A FlavorDetail is a flavor with how each node stands to it.
type FlavorDetail struct {
	Flavor
	Nodes  []Match    `json:"nodes" nullable:"false" doc:"Those that match, and are neither down nor unreachable."`
	Others []Mismatch `json:"others" nullable:"false"`
}

// A Match is a node that a flavor can land on.
type Match struct {
	Name  string   `json:"name"`
	State string   `json:"state" doc:"up or suspect."`
	Lease *Tenancy `json:"lease,omitempty"`
	Busy  string   `json:"busy,omitempty"`
}

// A Mismatch is a node that a flavor cannot land on.
type Mismatch struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}
