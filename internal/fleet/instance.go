package fleet

import (
	"strconv"
	"time"
)

// An Instance says which of a service's instances a run is. Its JSON is a stored format.
type Instance struct {
	Service   string `json:"service"` // its name
	Role      string `json:"role"`
	Index     int    `json:"index"`
	Singleton bool   `json:"singleton,omitempty"`
}

// Name returns it as "replica/1".
func (i Instance) Name() string { return i.Role + "/" + strconv.Itoa(i.Index) }

// The reasons for which an instance fails and a job would not.
const (
	ReasonExited    = "Exited" // with code 0
	ReasonNotReady  = "NotReady"
	ReasonUnhealthy = "Unhealthy"
)

// A Lodging is what a node gives a run that is to stay up.
type Lodging struct {
	// Data names the folder that outlives the run, among the node's others.
	Data string `json:"data"`
	// HasData says that the folder has been used. If it is gone, the run does not start.
	HasData bool   `json:"has_data,omitempty"`
	Host    string `json:"host"` // at which others reach it
	Ports   []Port `json:"ports,omitempty"`

	Readiness *Check `json:"readiness,omitempty"`
	Liveness  *Check `json:"liveness,omitempty"`
	Reload    Reload `json:"reload,omitzero"`
	Bulletin  `json:"bulletin"`
}

// A Port is one that an instance listens on. Its JSON is a stored format.
type Port struct {
	Name string `json:"name"`
	// Number is the one to take if it is free, or 0 for any. Only that one will do if it is Fixed.
	Number int  `json:"number,omitempty"`
	Fixed  bool `json:"fixed,omitempty"`
}

// A Check asks whether an instance works: by running Command, by getting Path
// from Port over HTTP, or else by connecting to Port. Its JSON is a stored format.
type Check struct {
	Command  []string      `json:"command,omitempty"`
	Port     string        `json:"port,omitempty"`
	Path     string        `json:"path,omitempty"`
	Interval time.Duration `json:"interval"`
	Timeout  time.Duration `json:"timeout"`
	// Within is how long readiness may take, and Failures how many in a row end liveness.
	Within   time.Duration `json:"within,omitempty"`
	Failures int           `json:"failures,omitempty"`
}

// A Reload is how an instance is told that its registry has changed: by a
// signal, by a command, or with neither not at all. Its JSON is a stored format.
type Reload struct {
	Signal  string   `json:"signal,omitempty"`
	Command []string `json:"command,omitempty"`
}

// A Bulletin is a service's registry as one instance has it.
type Bulletin struct {
	JSON string `json:"json"`
	Env  string `json:"env"`
	// Notices rises each time that the instance is to be told, so a repeated bulletin tells it nothing.
	Notices int `json:"notices,omitempty"`
}

// A Status is what a node says of an instance that has started. It is never
// changed in place, and its JSON is a stored format.
type Status struct {
	PID   int            `json:"pid"`
	Data  string         `json:"data"` // its data folder
	Ports map[string]int `json:"ports,omitempty"`
	Ready bool           `json:"ready,omitempty"`
}
