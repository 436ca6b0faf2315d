package vms

import (
	"slices"
	"testing"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
)

// tallies is a control.Observer that keeps the recoveries. It is read under the writer's lock.
type tallies struct{ recoveries []string }

func (o *tallies) Committed(t *control.Tally) { o.recoveries = append(o.recoveries, t.Recoveries...) }
func (o *tallies) CommitFailed()              {}

func TestARecoveryIsCounted(t *testing.T) {
	for mode, want := range map[string]string{"resume": "resumed", "settle": "settled"} {
		c, o := newCloud(t, "recovery: "+mode), &tallies{}
		c.do(func(*control.Tx) error { c.server().ReportTo(o); return nil })
		reached, letGo := c.trap(nth(0))
		op, err := c.beginBoot(api.VMBoot{Name: "a"})
		c.check(err)
		c.crash("agent", <-reached, letGo, func() {})
		c.ended(op, nil)
		if got := view(c, func(*control.State) []string { return slices.Clone(o.recoveries) }); !slices.Equal(got, []string{want}) {
			t.Errorf("with recovery: %s, counted %q\n%s", mode, got, c.story())
		}
	}
}
