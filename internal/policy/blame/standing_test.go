package blame

import (
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

func TestPace(t *testing.T) {
	work, other := fleet.Workload{Owner: "u", Name: "w"}, fleet.Workload{Owner: "u", Name: "other"}
	then := func(seconds int) time.Time { return dawn.Add(time.Duration(seconds) * time.Second) }
	fail := func(p Pace, at int) Pace { return p.Fail(work, then(at), then(at), true, false) }
	answer := func(p Pace, times, started int) Pace {
		for range times {
			p = p.Hear(work, then(started), then(4), false)
		}
		return p
	}
	twice := fail(fail(Pace{}, 1), 2)
	paused := fail(twice, 3)
	for _, tt := range []struct {
		name  string
		pace  Pace
		until int // 0 if it is not slowed
	}{
		{"two failures", twice, 0},
		{"three", paused, 13},
		{"three with no witness", twice.Fail(work, then(3), then(3), false, false), 0},
		{"one on probation", Pace{}.Fail(work, then(3), then(3), true, true), 4},
		{"another as soon as it may", fail(paused, 13), 33},
		{"another that was already running", paused.Fail(work, then(2), then(5), true, false), 13},
		{"another after a long rest", fail(paused, 1000), 1010},
		{"another after a longer one", fail(paused, 5000), 0},
		{"too few answers", answer(paused, 2, 3), 13},
		{"enough", answer(paused, 3, 3), 4},
		{"answers that began before the failure", answer(paused, 9, 2), 13},
		{"a witness fails too", paused.Hear(work, then(0), then(4), true), 4},
		{"a witness fails other work", paused.Hear(other, then(0), then(4), true), 13},
	} {
		if p := tt.pace; p.Slowed(p.LastFailure) != (tt.until > 0) || tt.until > 0 && !p.Until.Equal(then(tt.until)) {
			t.Errorf("%s: %+v, want a pause until %d", tt.name, p, tt.until)
		}
	}
}

func TestScopeWidens(t *testing.T) {
	var s Scope
	for _, tt := range []struct {
		failed             fleet.Workload
		ownOther, stranger bool
	}{
		{fleet.Workload{Owner: "a", Name: "1"}, false, false},
		{fleet.Workload{Owner: "a", Name: "1"}, false, false},
		{fleet.Workload{Owner: "a", Name: "2"}, false, false},
		{fleet.Workload{Owner: "b", Name: "3"}, true, false},
		{fleet.Workload{Owner: "c", Name: "4"}, true, true},
	} {
		s = s.with(tt.failed)
		if !s.Covers(tt.failed) || s.Covers(fleet.Workload{Owner: "a"}) != tt.ownOther || s.Covers(fleet.Workload{Owner: "z"}) != tt.stranger {
			t.Errorf("after %v: %+v", tt.failed, s)
		}
	}
}

func TestConvicted(t *testing.T) {
	earlier := func(phase Phase, relapses int, ago time.Duration) Standing {
		return Standing{Phase: phase, Relapses: relapses, Verdict: &Verdict{At: dawn.Add(-ago)}}
	}
	for _, tt := range []struct {
		name     string
		before   Standing
		held     bool
		phase    Phase
		coolDown time.Duration // 0 for none
	}{
		{"a first offence", Standing{}, true, Held, time.Minute},
		{"a relapse on probation", earlier(OnProbation, 1, time.Hour), true, Held, 4 * time.Minute},
		{"a relapse after it", earlier("", 0, time.Hour), true, Held, 2 * time.Minute},
		{"a new fault, long after", earlier("", 2, 48*time.Hour), true, Held, time.Minute},
		{"a repeat offender", earlier(OnProbation, 2, time.Hour), true, Held, 0},
		{"the brake", Standing{}, false, Braked, 0},
		{"the brake has let go", earlier(Braked, 0, time.Hour), true, Held, time.Minute},
	} {
		got := tt.before.Convicted(Verdict{At: dawn}, tt.held, Probation{CoolDown: time.Minute, Relapses: 3}, 24*time.Hour)
		if got.Phase != tt.phase || got.Until.IsZero() != (tt.coolDown == 0) || tt.coolDown > 0 && got.Until.Sub(dawn) != tt.coolDown {
			t.Errorf("%s: %+v", tt.name, got)
		}
	}
}

func TestBrake(t *testing.T) {
	brake := Brake{Nodes: 2, Percent: 20}
	for size, want := range map[int]int{1: 0, 2: 1, 3: 2, 14: 2, 15: 3, 100: 20} {
		held := 0
		for brake.Allows(size, held, size-held-1) {
			held++
		}
		if held != want {
			t.Errorf("of %d nodes it allows %d, want %d", size, held, want)
		}
	}
}
