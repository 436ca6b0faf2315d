package check

import (
	"slices"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// An effect is what an operation that succeeds does.
type effect struct {
	state string
	// seamless is set if the guest keeps its memory, even if the operation fails.
	seamless bool
}

var effects = map[string]effect{
	"boot": {state: "active"}, "start": {state: "active"}, "reboot": {state: "active"}, "stop": {state: "stopped"},
	"migrate": {state: "active"}, "resize": {state: "resized"}, "confirm": {"active", true}, "revert": {state: "active"},
	"shelve": {state: "shelved"}, "unshelve": {state: "active"}, "delete": {state: "deleted"},
	"live-migrate": {"active", true}, "pause": {"paused", true}, "unpause": {"active", true}, "suspend": {"suspended", true}, "resume": {"active", true},
}

// sightings checks each VM against its hypervisors after each operation.
func (c *checker) sightings() {
	for _, s := range c.Sightings {
		v, want := s.VM, effects[s.Action]
		if s.Succeeded && v.State != want.state {
			c.broken(1, "%s of VM %s succeeded, and it is %s", s.Action, v.Name, v.State)
		}
		if running := filter(s.Guests, func(g Guest) bool { return g.Power == fleet.PowerRunning }); len(running) > 1 {
			c.broken(3, "after %s, VM %s runs twice: %v", s.Action, v.Name, running)
		}
		// A VM that has never run has nothing to lose, and a shelved one shows its disk when it is back.
		if v.State == "shelved" || s.Action == "delete" || s.Wrote == "" || v.State == "error" && s.Action == "unshelve" {
			continue
		}
		switch i := slices.IndexFunc(s.Guests, func(g Guest) bool { return g.Node == v.Node }); {
		case i < 0:
			c.broken(6, "after %s, VM %s is %s on %q, which has no such domain", s.Action, v.Name, v.State, v.Node)
		case s.Guests[i].Disk != s.Wrote:
			c.broken(6, "after %s, the disk of VM %s has %q in place of %q", s.Action, v.Name, s.Guests[i].Disk, s.Wrote)
		case want.seamless && s.Guests[i].Boot != s.Boot:
			c.broken(5, "%s cost VM %s its memory", s.Action, v.Name)
		}
	}
}

// finalGuests checks that the hypervisors have the site's VMs, and what they had before it, and nothing else.
func (c *checker) finalGuests() {
	for _, g := range c.Final.Foreign {
		if !slices.Contains(c.Final.Guests, g) {
			c.broken(6, "domain %s on %s, which the database does not know, has been harmed", g.UUID, g.Node)
		}
	}
	for _, g := range c.Final.Guests {
		foreign := slices.ContainsFunc(c.Final.Foreign, func(f Guest) bool { return f.UUID == g.UUID })
		if !foreign && !slices.ContainsFunc(c.Final.VMs, func(v api.VM) bool { return v.UUID == g.UUID && (v.Node == g.Node || v.State == "resized") }) {
			c.broken(1, "%s has domain %s, and the site has no record of that", g.Node, g.UUID)
		}
	}
	for _, v := range c.Final.VMs {
		there := func(g Guest) bool { return g.UUID == v.UUID && g.Node == v.Node && string(g.Power) == v.PowerState }
		if v.PowerState != string(fleet.PowerNone) && !slices.ContainsFunc(c.Final.Guests, there) {
			c.broken(6, "VM %s is said to be %s on %s, and is not", v.Name, v.PowerState, v.Node)
		}
	}
}
