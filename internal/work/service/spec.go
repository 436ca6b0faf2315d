package service

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A Spec is a service that has been checked. Its JSON is a stored format.
type Spec struct {
	Name  string `json:"name"`
	Roles []Role `json:"roles"`
	// Fragile has the service end, rather than a role be paused.
	Fragile bool      `json:"fragile,omitempty"`
	Applied time.Time `json:"applied"`
}

// A Role is a number of instances of one program, and how they are kept up.
type Role struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
	Program
	// Digest stands for the program. An instance whose role had another is outdated.
	Digest string `json:"digest"`

	After       []string      `json:"after,omitempty"`
	Placement   Placement     `json:"placement"`
	WaitForNode time.Duration `json:"wait_for_node"`
	Singleton   bool          `json:"singleton,omitempty"`
	OnFailure   Policy        `json:"on_failure"`
	Limits      Limits        `json:"limits"`
	Update      Pace          `json:"update"`
}

// A Program is all of a role that cannot change under a live instance.
type Program struct {
	Command    []string          `json:"command"`
	Env        map[string]string `json:"env,omitempty"`
	Workdir    string            `json:"workdir,omitempty"`
	Request    fleet.Resources   `json:"request,omitzero"`
	Secrets    []fleet.SecretUse `json:"secrets,omitempty"`
	FlavorName string            `json:"flavor_name,omitempty"`
	Flavor     *fleet.Flavor     `json:"flavor,omitempty"` // as it was when the service was applied
	Ports      []fleet.Port      `json:"ports,omitempty"`
	Readiness  *fleet.Check      `json:"readiness,omitempty"`
	Liveness   *fleet.Check      `json:"liveness,omitempty"`
	Reload     fleet.Reload      `json:"reload,omitzero"`
}

// A Placement says how much an instance cares which node it has.
type Placement string

// The placements.
const (
	Sticky   Placement = "sticky" // it goes back to its data, if it can in good time
	Strict   Placement = "strict" // it goes nowhere else until a person says so
	Anywhere Placement = "anywhere"
	Spread   Placement = "spread" // as sticky, and never two on one node
)

// A Policy says what an instance's failure means for the others.
type Policy string

// The failure policies.
const (
	Replace        Policy = "replace"
	Reconfigure    Policy = "reconfigure"
	RestartService Policy = "restart-service"
	StopService    Policy = "stop-service"
)

// Limits say how much failure a role may have.
type Limits struct {
	Threshold     int           `json:"threshold"` // for each instance; 0 is no limit
	NodeThreshold int           `json:"node_threshold"`
	HalfLife      time.Duration `json:"half_life"`
	StartWindow   time.Duration `json:"start_window"`
	BackOff       time.Duration `json:"back_off"`
}

// A Pace says how an update replaces a role's instances.
type Pace struct {
	Batch    int           `json:"batch"`
	MinReady *int          `json:"min_ready,omitempty"`
	Watch    time.Duration `json:"watch"`
	Deadline time.Duration `json:"deadline"`
}

// role returns the named role, or nil. A nil spec has none.
func (s *Spec) role(name string) *Role {
	if s != nil {
		if i := slices.IndexFunc(s.Roles, func(r Role) bool { return r.Name == name }); i >= 0 {
			return &s.Roles[i]
		}
	}
	return nil
}

// runs reports whether the spec has the role, with the same program.
func (s *Spec) runs(role *Role) bool {
	own := s.role(role.Name)
	return own != nil && own.Digest == role.Digest
}

func (s *Spec) total() (instances int) {
	for _, role := range s.Roles {
		instances += role.Count
	}
	return instances
}

// onePerNode reports whether two of the role's instances may not share a node.
func (r *Role) onePerNode() bool {
	return r.Placement == Spread || slices.ContainsFunc(r.Ports, func(p fleet.Port) bool { return p.Fixed })
}

// mayOverlap reports whether an instance's successor may start while it is still alive.
func (r *Role) mayOverlap() bool {
	return !r.Singleton && r.Placement != Strict && r.OnFailure != RestartService
}

func digest[T any](v T) string {
	text, _ := json.Marshal(v) // none of these types can fail
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}
