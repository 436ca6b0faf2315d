package fleet

import "cmp"

// MaxResourceClass is the longest name of a resource class, in characters.
const MaxResourceClass = 80

// An Inventory is what an admin has said of a node. Its JSON is a stored
// format, and it is replaced whole, never changed in place.
type Inventory struct {
	// Address is the host name or address by which runners reach it. By default, its name.
	Address      string              `json:"address,omitempty"`
	Properties   map[string]string   `json:"properties,omitempty"`
	Traits       []string            `json:"traits,omitempty"`
	Capabilities map[string][]string `json:"capabilities,omitempty"`
	// Runner is set when its agent runs the steps against other nodes, and no ordinary jobs.
	Runner bool   `json:"runner,omitempty"`
	Power  *Power `json:"power,omitempty"`
	// Reported is set once a lab's tools have said what is installed on it, which an admin's file cannot know.
	Reported bool `json:"reported,omitempty"`
}

// The limits of IPMI 2.0.
const (
	MaxBMCUser     = 16 // bytes
	MaxBMCPassword = 20
	MaxCipherSuite = 19
)

// Power says how a node's power is switched: through IPMI at Address, or by Command.
type Power struct {
	Address     string   `json:"address,omitempty"` // a host, or host:port
	User        string   `json:"user,omitempty"`
	Password    string   `json:"password,omitempty"`
	CipherSuite int      `json:"cipher_suite,omitempty"`
	Command     []string `json:"command,omitempty"`
}

// A Flavor is a named request: one node of a class, or a share of CPU and
// memory, on a node with certain qualities. Its JSON is a stored format.
type Flavor struct {
	Name string `json:"name"`
	// Class asks for one whole node of that resource class.
	Class string `json:"class,omitempty"`
	// Size is the share that a flavor with no class asks for. With a class, it is
	// what a node that has no class must have instead, along with DiskGB.
	Size   Resources `json:"size,omitzero"`
	DiskGB int       `json:"disk_gb,omitempty"`

	// Capabilities holds a condition on each: a value, or one of Nova's operators and its operands.
	Capabilities    map[string]string `json:"capabilities,omitempty"`
	RequiredTraits  []string          `json:"required_traits,omitempty"`
	ForbiddenTraits []string          `json:"forbidden_traits,omitempty"`
}

// Fill gives a request what it leaves out, from a flavor that is a share of a node.
func (f *Flavor) Fill(r Resources) Resources {
	if f.Class != "" {
		return r
	}
	return Resources{CPU: cmp.Or(r.CPU, f.Size.CPU), Memory: cmp.Or(r.Memory, f.Size.Memory), Devices: r.Devices}
}
