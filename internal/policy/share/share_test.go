package share

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

func TestAllowance(t *testing.T) {
	q := fleet.Queue{MaxRuns: 10, Max: fleet.Resources{CPU: 8 * fleet.Core, Devices: "gpu=4"}}
	use := Amount{3, fleet.Resources{CPU: 9 * fleet.Core, Memory: fleet.TiB, Devices: "fpga=9,gpu=1"}}
	for request, want := range map[fleet.Resources]int{{}: 7, {Memory: fleet.GiB}: 7, {CPU: 1}: 0, {Devices: "gpu=2"}: 1, {Devices: "fpga=5"}: 7} {
		if got := Allowance(q, use, request); got != want {
			t.Errorf("%v: %d, want %d", request, got, want)
		}
	}
}

func TestTurns(t *testing.T) {
	parties := []Party{{Weight: 3, Waiting: true}, {Weight: 1, Waiting: true}, {Weight: 100, Use: 0.2}}
	level := Level(parties)
	if level != 0.2 {
		t.Fatalf("the level is %v, although the third queue lends what it does not use", level)
	}
	inOrder := []Turn{
		TurnOf(Party{Weight: 3, Use: 0.3, Past: 9}, 0.4, level), TurnOf(Party{Weight: 3, Use: 0.5}, 0.6, level), // within their shares
		TurnOf(Party{Weight: 1, Use: 0.1, Past: 1}, 1, level), TurnOf(Party{Weight: 1, Past: 2}, 1, level), // under, and then over
		TurnOf(Party{Weight: 1, Use: 0.2}, 0.3, level),
	}
	if !slices.IsSortedFunc(inOrder, Turn.Compare) {
		t.Errorf("the turns are %v", inOrder)
	}
}

func TestVictims(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		request := rapid.Map(rapid.IntRange(0, 4), func(cores int) fleet.Resources { return fleet.Resources{CPU: fleet.CPU(cores) * fleet.Core} })
		queue, priority := rapid.SampledFrom([]string{"a", "b", "c"}), rapid.IntRange(-1, 1)
		books, node := Books{Accounts: make(map[string]Account)}, Amount{}
		for _, name := range []string{"a", "b", "c"} {
			books.Accounts[name] = Account{Weight: float64(rapid.IntRange(1, 3).Draw(t, "weight"))}
		}
		charge := func(queue string, change Amount) {
			books.Accounts[queue] = Account{books.Accounts[queue].Weight, books.Accounts[queue].Use.Plus(change)}
		}
		var runs []*fleet.Run
		for i := range rapid.IntRange(1, 8).Draw(t, "runs") {
			r := &fleet.Run{ID: fmt.Sprint(i), Queue: queue.Draw(t, "queue"), Request: request.Draw(t, "request"), Assigned: time.Unix(int64(i), 0), Class: fleet.PriorityClass{Priority: priority.Draw(t, "priority")}}
			runs, node = append(runs, r), node.Plus(One(r.Request))
			charge(r.Queue, One(r.Request))
		}
		books.Total = node
		c := Claimant{queue.Draw(t, "claimant"), priority.Draw(t, "urgency"), request.Draw(t, "wanted"), true}
		fits := func(c Claimant) func([]*fleet.Run) bool {
			return func(gone []*fleet.Run) bool {
				var freed Amount
				for _, r := range gone {
					freed = freed.Plus(One(r.Request))
				}
				return freed.Slots > 0 && c.Request.Within(freed.Resources)
			}
		}
		victims, ok := books.Victims(c, runs, fits(c))
		if !ok {
			return
		} else if !fits(c)(victims) {
			t.Fatal("the victims make no room")
		}
		for i, v := range victims {
			if fits(c)(slices.Concat(victims[:i], victims[i+1:])) || v.Class.Priority > c.Priority || v.Class.Priority == c.Priority && v.Queue == c.Queue {
				t.Fatalf("run %s need not, or may not, give way", v.ID)
			}
			charge(v.Queue, Amount{}.Less(One(v.Request)))
		}
		charge(c.Queue, One(c.Request))
		winner := []*fleet.Run{{Queue: c.Queue, Request: c.Request, Class: fleet.PriorityClass{Priority: c.Priority}}}
		for _, v := range victims {
			if _, back := books.Victims(Claimant{v.Queue, v.Class.Priority, v.Request, true}, winner, func(gone []*fleet.Run) bool { return len(gone) > 0 }); back && len(victims) == 1 {
				t.Fatalf("run %s could take its room back", v.ID)
			}
		}
	})
}
