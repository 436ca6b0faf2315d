package audit

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/internal/config"
	"github.com/ostler-fleet/ostler/internal/policy/blame"
)

var epoch = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)

func hour(h float64) time.Time { return epoch.Add(time.Duration(h * float64(time.Hour))) }

// A fault fails a share of a node's runs between two hours.
type fault struct {
	node           string
	from, to, rate float64
}

// simulate keeps nodes n1, n2... busy with runs of about a minute. Whole seconds make ties common.
func simulate(seed uint64, nodes int, hours, flaky float64, faults ...fault) (runs []Run) {
	random := rand.New(rand.NewPCG(seed, 0))
	for n := range nodes {
		name := fmt.Sprint("n", n+1)
		for now := epoch; now.Before(hour(hours)); {
			id, took := fmt.Sprint(len(runs)), time.Duration(45+random.IntN(30))*time.Second
			broken := slices.ContainsFunc(faults, func(f fault) bool {
				return f.node == name && !now.Before(hour(f.from)) && now.Before(hour(f.to)) && random.Float64() < f.rate
			})
			if broken {
				took /= 3
			}
			r := Run{ID: id, Task: id, Owner: "ann", Work: "train", Nodes: NodeList(name), Submitted: now, Started: now, Failed: broken || random.Float64() < flaky}
			now = now.Add(took.Truncate(time.Second))
			r.Ended = now
			runs = append(runs, r)
		}
	}
	return runs
}

func judge(t *testing.T, runs ...[]Run) Report {
	t.Helper()
	var h History
	for _, r := range slices.Concat(runs...) {
		h.Add(r)
	}
	site, err := config.ParseSite("", nil)
	if err != nil {
		t.Fatal(err)
	}
	report, err := Replay(&h, site.Blame.Ledger, site.Blame.Brake)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// brief writes each verdict's node, and the hours in which it began and ended.
func brief(verdicts []*Verdict) string {
	var words []string
	for _, v := range verdicts {
		word := fmt.Sprintf("%s@%d-", qualify(v.Cluster, v.Node), v.At.Hour())
		if !v.Until.IsZero() {
			word += fmt.Sprint(v.Until.Hour())
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func TestReplay(t *testing.T) {
	tests := []struct {
		name             string
		faults           []fault
		marked, heldBack string
	}{
		{"a healthy fleet", nil, "", ""},
		{"a black hole", []fault{{"n2", 1, 9, 1}}, "n2@1-", ""},
		{"a second fault is a second verdict", []fault{{"n2", 1, 2, 1}, {"n2", 4, 5, 1}}, "n2@1-2 n2@4-5", ""},
		{"the brake holds a third back", []fault{{"n1", 1, 9, 1}, {"n2", 2, 9, 1}, {"n3", 3, 9, 1}}, "n1@1- n2@2-", "n3@3-"},
		{"until there is room", []fault{{"n1", 1, 4, 1}, {"n2", 2, 9, 1}, {"n3", 3, 9, 1}}, "n1@1-4 n2@2- n3@4-", "n3@3-4"},
		{"or it recovers", []fault{{"n1", 1, 5, 1}, {"n2", 2, 9, 1}, {"n3", 3, 4, 1}}, "n1@1-5 n2@2-", "n3@3-4"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			r := judge(t, simulate(1, 8, 6, 0.02, tt.faults...))
			if marked, heldBack := brief(r.MarkedDown), brief(r.HeldBack); marked != tt.marked || heldBack != tt.heldBack {
				t.Errorf("marked %q and held back %q, want %q and %q", marked, heldBack, tt.marked, tt.heldBack)
			}
		})
	}
}

func TestALemonIsListedOnce(t *testing.T) {
	once := 0
	for seed := range uint64(20) {
		r := judge(t, simulate(seed, 6, 8, 0.02, fault{"n2", 1, 9, 0.4}))
		if len(r.MarkedDown) == 1 && r.MarkedDown[0].Node == "n2" {
			once++
		}
	}
	if once < 19 {
		t.Errorf("it was listed once in %d of 20 histories", once)
	}
}

func TestANodeReturnsAmidFlakyWork(t *testing.T) {
	r := judge(t, simulate(1, 6, 8, 0.3, fault{"n2", 1, 2, 1}))
	if len(r.MarkedDown) != 1 || r.MarkedDown[0].Until.Before(hour(2)) {
		t.Errorf("marked %q", brief(r.MarkedDown))
	}
}

func TestSparedCountsWhatBeganWhileTheNodeWasDown(t *testing.T) {
	runs := simulate(1, 4, 3, 0, fault{"n2", 1, 2, 1})
	runs = append(runs, Run{ID: "long", Task: "long", Nodes: "n2", Started: epoch, Ended: hour(1.5), Failed: true})
	r := judge(t, runs)
	if len(r.MarkedDown) != 1 {
		t.Fatalf("marked %q", brief(r.MarkedDown))
	}
	v, byFailure := r.MarkedDown[0], make(map[bool]int)
	for _, run := range runs {
		if run.Nodes == "n2" && !run.Started.Before(v.At) && !run.Ended.After(v.Until) {
			byFailure[run.Failed]++
		}
	}
	if v.Spared != byFailure[true] || v.Displaced != byFailure[false] || v.Spared < 100 || v.Displaced > 10 {
		t.Errorf("spared %d and displaced %d, want %d and %d", v.Spared, v.Displaced, byFailure[true], byFailure[false])
	}
}

func with(runs []Run, change func(*Run)) []Run {
	for i := range runs {
		change(&runs[i])
	}
	return runs
}

func TestClustersShareNeitherNodesNorABrake(t *testing.T) {
	east := with(simulate(1, 8, 5, 0, fault{"n1", 1, 9, 1}, fault{"n2", 2, 9, 1}), func(r *Run) { r.Cluster = "east" })
	west := with(simulate(2, 2, 5, 0, fault{"n1", 3, 9, 1}), func(r *Run) { r.Cluster = "west" })
	r := judge(t, east, west)
	if got, want := brief(r.MarkedDown), "east/n1@1- east/n2@2- west/n1@3-"; got != want || r.Nodes != 10 || r.Duplicates != 0 {
		t.Errorf("marked %q of %d nodes, with %d duplicates; want %q", got, r.Nodes, r.Duplicates, want)
	}
}

func TestTheBrakeKeepsAClassItsLastNode(t *testing.T) {
	runs := with(simulate(1, 6, 3, 0, fault{"n1", 1, 9, 1}), func(r *Run) {
		if r.Nodes == "n1" {
			r.Class = "gpu"
		}
	})
	if r := judge(t, runs); brief(r.MarkedDown) != "" || brief(r.HeldBack) != "n1@1-" {
		t.Errorf("marked %q and held back %q", brief(r.MarkedDown), brief(r.HeldBack))
	}
	inALargerOne := []Run{{ID: "x", Task: "x", Nodes: "n1", Started: epoch, Ended: epoch}}
	if r := judge(t, runs, inALargerOne); brief(r.MarkedDown) != "n1@1-" {
		t.Errorf("marked %q of a node that is in a larger class too", brief(r.MarkedDown))
	}
}

// troubled is a history with more faults than the brake has room for.
func troubled(random *rand.Rand) []Run {
	faults := make([]fault, 6)
	for i := range faults {
		from := 2 * random.Float64()
		faults[i] = fault{fmt.Sprint("n", 1+random.IntN(10)), from, from + 2*random.Float64(), min(0.4+random.Float64(), 1)}
	}
	return simulate(random.Uint64(), 10, 4, 0.05, faults...)
}

func TestCuttingAHistoryShortChangesNoEarlierVerdict(t *testing.T) {
	upTo := func(cut time.Time, verdicts []*Verdict) (earlier []string) {
		for _, v := range verdicts {
			if !v.At.After(cut) {
				earlier = append(earlier, fmt.Sprint(v.Node, v.At, v.Reason, v.Runs))
			}
		}
		return earlier
	}
	var marks, heldBack int
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 1))
		runs := troubled(random)
		whole := judge(t, runs)
		marks, heldBack = marks+len(whole.MarkedDown), heldBack+len(whole.HeldBack)
		cuts := []time.Time{hour(4 * random.Float64())}
		for _, v := range whole.MarkedDown {
			cuts = append(cuts, v.At, v.At.Add(-time.Second))
		}
		for _, cut := range cuts {
			part := judge(t, slices.DeleteFunc(slices.Clone(runs), func(r Run) bool { return r.Ended.After(cut) }))
			if !slices.Equal(upTo(hour(99), part.MarkedDown), upTo(cut, whole.MarkedDown)) || !slices.Equal(upTo(hour(99), part.HeldBack), upTo(cut, whole.HeldBack)) {
				t.Fatalf("seed %d, cut at %s: marked %q, but %q of the whole", seed, cut, brief(part.MarkedDown), brief(whole.MarkedDown))
			}
		}
	}
	if marks == 0 || heldBack == 0 {
		t.Errorf("%d marks and %d held back prove too little", marks, heldBack)
	}
}

func TestOrderAndOverlapMakeNoDifference(t *testing.T) {
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 2))
		runs := troubled(random)
		want := judge(t, runs)
		random.Shuffle(len(runs), func(i, j int) { runs[i], runs[j] = runs[j], runs[i] })
		want.Duplicates = 500
		if got := judge(t, runs[:1000], runs[500:]); !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: got %+v, want %+v", seed, got, want)
		}
	}
}

func TestTooManyNodesAreRefused(t *testing.T) {
	var h History
	for i := range 5 {
		h.Add(Run{Task: fmt.Sprint(i), Nodes: NodeList(fmt.Sprintf("r%dn[1-60000]", i)), Started: epoch, Ended: epoch})
	}
	if _, err := Replay(&h, blame.Settings{Threshold: 1, Window: time.Hour}, blame.Brake{}); err == nil || !strings.Contains(err.Error(), "limit of 250000 nodes") {
		t.Errorf("got %v", err)
	}
}
