package holds

import (
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/blame"
)

func TestChoose(t *testing.T) {
	rma := fleet.Hold{ID: "aaaaaaaa11111111", Owner: fleet.HeldByPerson, By: "ann", Reason: "RMA after maintenance"}
	maintenance := fleet.Hold{ID: "bbbbbbbb22222222", Owner: fleet.HeldByPerson, By: "bob", Reason: "maintenance"}
	cordon := fleet.Hold{ID: "cccccccc33333333", Owner: fleet.HeldByCordon, Reason: "cordoned"}
	enrolment := fleet.Hold{ID: "dddddddd44444444", Owner: fleet.HeldByEnrolment, Reason: "enrolled"}
	held := func(holds ...fleet.Hold) Node { return Node{Name: "n1", Holds: holds} }
	withGPU := held(maintenance)
	withGPU.Faults = []blame.DeviceFault{{Device: "gpu=0", Reason: "failed"}}
	tests := []struct {
		name   string
		node   Node
		choice Choice
		want   string // what is lifted, or else part of the refusal
	}{
		{"no hold", held(), Choice{}, "afresh"},
		{"the only hold", held(rma), Choice{}, "ann afresh"},
		{"several", held(rma, maintenance), Choice{}, `refused: aaaaaaaa  "RMA after maintenance", by ann`},
		{"held, and then drained for the same reason", held(rma, rma), Choice{}, "ann ann afresh"},
		{"all", held(rma, maintenance, cordon), Choice{All: true}, "ann bob afresh"},
		{"all and some", held(rma), Choice{All: true, Reason: "x"}, "refused: also only some"},
		{"by reason", held(rma, maintenance), Choice{Reason: "Maintenance "}, "bob"},
		{"part of a reason is not enough", held(rma), Choice{Reason: "maintenance"}, "refused: no hold"},
		{"a reason, on a node that is up", held(), Choice{Reason: "maintenance"}, ""},
		{"by id", held(rma, maintenance), Choice{IDs: []string{"aaaaaaaa"}}, "ann"},
		{"an unknown id", held(rma), Choice{IDs: []string{"aaaaaaaa", "a"}}, `refused: the id "a"`},
		{"all that were shown", held(rma), Choice{IDs: []string{rma.ID, maintenance.ID}, Shown: true}, "ann afresh"},
		{"one has come since", held(rma, maintenance), Choice{IDs: []string{maintenance.ID}, Shown: true}, "bob"},
		{"none was shown", held(rma), Choice{Shown: true}, ""},
		{"beside a cordon", held(rma, cordon), Choice{}, "refused: kubectl uncordon"},
		{"beside an enrolment", held(rma, enrolment), Choice{}, "ann afresh"},
		{"providing a held node", held(rma, enrolment), Choice{Provide: true}, "refused: several"},
		{"beside a faulty device", withGPU, Choice{}, "refused: gpu=0"},
		{"leaving the device", withGPU, Choice{Reason: "maintenance"}, "bob"},
		{"only the device", withGPU, Choice{IDs: []string{"gpu=0"}}, "gpu=0"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			plan, err := Choose(tt.node, tt.choice)
			if part, refused := strings.CutPrefix(tt.want, "refused: "); refused {
				if err == nil || !strings.Contains(err.Error(), part) {
					t.Errorf("got %v, want a refusal with %q", err, part)
				}
				return
			}
			var lifted []string
			for _, h := range plan.Holds {
				lifted = append(lifted, h.By)
			}
			for _, f := range plan.Faults {
				lifted = append(lifted, string(f.Device))
			}
			if plan.Afresh {
				lifted = append(lifted, "afresh")
			}
			if got := strings.Join(lifted, " "); err != nil || got != tt.want {
				t.Errorf("got %q, %v, want %q", got, err, tt.want)
			}
		})
	}
}

func TestALiftedHoldTakesOnlyItsOwnEvidence(t *testing.T) {
	before := blame.Standing{
		Phase: blame.Held, Verdict: &blame.Verdict{}, Reimages: blame.Reimages{Counted: []string{"run"}}, Devices: []blame.DeviceFault{{Device: "gpu=0"}},
	}
	for _, owner := range []fleet.HoldOwner{fleet.HeldByPerson, fleet.HeldByHealth, fleet.HeldByLedger, fleet.HeldByReimage} {
		after := Plan{Holds: []fleet.Hold{{Owner: owner}}}.Apply(before)
		acquitted := after.Verdict == nil && after.Phase == ""
		streakEnded := len(after.Reimages.Runs()) == 0
		if acquitted != (owner == fleet.HeldByLedger) || streakEnded != (owner == fleet.HeldByReimage) || len(after.Devices) != 1 {
			t.Errorf("lifting a hold by %s leaves %+v", owner, after)
		}
	}
}
