package process

import (
	"os"
	"testing"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

// behind returns an assignment whose run leaves a file of its own name.
func (r *rig) behind(run, before string) link.Assignment {
	return link.Assignment{Run: run, Keeper: r.keeperID(), Behind: before, Launch: sh("touch " + r.shared + "/" + run)}
}

func (r *rig) wantRecalled(runs ...string) {
	r.Helper()
	for _, run := range runs {
		o := r.outcome(run)
		if _, err := os.Stat(r.shared + "/" + run); !o.Recalled || err == nil {
			r.Errorf("%s was to be recalled, and has the outcome %+v", run, o)
		}
	}
}

func TestARunAheadStartsOnlyAfterASuccess(t *testing.T) {
	r := start(t)
	r.launch("good", sh("true"))
	r.launch("bad", sh("false"))
	r.outcome("good")
	r.outcome("bad")
	r.Apply(link.Orders{Start: []link.Assignment{r.behind("a", "good"), r.behind("b", "bad"), r.behind("c", "b"), r.behind("d", "unknown"), r.behind("e", "a")}})
	r.wantRecalled("b", "c", "d")
	// On a busy machine, e may have waited for too long.
	if a, e := r.outcome("a"), r.outcome("e"); a.State() != fleet.Succeeded || !e.Recalled && (e.State() != fleet.Succeeded || e.Started.Before(a.Ended)) {
		t.Errorf("a has %+v, and e %+v", a, e)
	}
}

func TestARunAheadDoesNotWaitForALongOne(t *testing.T) {
	r := start(t)
	r.launch("long", sh("sleep 600"))
	r.Apply(link.Orders{Start: []link.Assignment{r.behind("a", "long"), r.behind("b", "a")}})
	r.wantRecalled("a", "b")
	r.stop("long")
	r.outcome("long")
}

func TestARecallSparesWhatHasStarted(t *testing.T) {
	r := start(t)
	r.launch("going", sh("until [ -e $SHARED/go ]; do sleep 0.01; done"))
	keeper := r.keeperID()
	r.Apply(link.Orders{Start: []link.Assignment{r.behind("a", "going")}, Recall: []link.Stop{{Run: "going", Keeper: keeper}, {Run: "a", Keeper: keeper}, {Run: "late", Keeper: keeper}}})
	r.wantRecalled("a", "late")
	r.write(r.shared+"/go", "", 0o644)
	if o := r.outcome("going"); o.State() != fleet.Succeeded {
		t.Errorf("the run that had started has %+v", o)
	}
	r.Apply(link.Orders{Start: []link.Assignment{r.behind("late", "going"), r.behind("last", "going")}})
	r.outcome("last")
	r.wantRecalled("late")
}
