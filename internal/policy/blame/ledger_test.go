package blame

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

var (
	defaults = Settings{Threshold: 12, Window: 7 * 24 * time.Hour}
	dawn     = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
)

// rounds gives each of the nodes one run a minute. edit says how each went, and may make it some other work.
func rounds(n, nodes int, edit func(round, node int, o *Outcome)) (history []Outcome) {
	for round := range n {
		for node := range nodes {
			start := dawn.Add(time.Duration(round)*time.Minute + time.Duration(node)*time.Second)
			o := Outcome{Run: fmt.Sprint(round, ".", node), Owner: "u", Work: "w", Nodes: []string{fmt.Sprint("n", node)}, Started: start, Ended: start.Add(20 * time.Second)}
			if edit(round, node, &o); o.Nodes != nil {
				history = append(history, o)
			}
		}
	}
	return history
}

func replay(l *Ledger, history []Outcome) (verdicts []Verdict) {
	for _, o := range history {
		verdicts = append(verdicts, l.Record(o)...)
	}
	return verdicts
}

func TestWhoIsConvicted(t *testing.T) {
	for _, tt := range []struct {
		name string
		edit func(round, node int, o *Outcome)
		want string
	}{
		{"a black hole", func(r, n int, o *Outcome) { o.Failed = n == 2 && r > 20 }, "n2"},
		{"two, which do not vouch for each other", func(_, n int, o *Outcome) { o.Failed = n == 2 || n == 4 }, "n2 n4"},
		{"a lemon", func(r, n int, o *Outcome) { o.Failed = n == 2 && r%2 == 0 }, "n2"},
		{"every job has a name of its own", func(_, n int, o *Outcome) { o.Work, o.Failed = o.Run, n == 2 }, "n2"},
		{"a few jobs each of many users", func(r, n int, o *Outcome) { o.Owner, o.Failed = fmt.Sprint(r%20), n == 2 && r > 40 }, "n2"},
		{"flaky work", func(r, n int, o *Outcome) { o.Failed = (r*r+7*n*r+n)%10 < 4 }, ""},
		{"a batch that fails everywhere", func(r, _ int, o *Outcome) { o.Failed = r > 20 && r < 50 }, ""},
		{"an outage across users", func(r, n int, o *Outcome) { o.Owner, o.Failed = fmt.Sprint(n), r > 20 && r < 50 }, ""},
		{"broken work that is pinned", func(_, n int, o *Outcome) {
			if o.Failed = n == 2; o.Failed {
				o.Work = "debug"
			}
		}, ""},
		{"one user's one-off jobs that are pinned", func(r, n int, o *Outcome) {
			o.Work, o.Owner = o.Run, fmt.Sprint(r%2)
			o.Failed = n == 2 && r > 20 && r%2 == 0
		}, ""},
		{"work that broke while only one node was free", func(r, n int, o *Outcome) {
			if o.Failed = r > 20; o.Failed && n != 2 {
				o.Nodes = nil
			}
		}, ""},
		{"one failure on many nodes is shared", func(r, n int, o *Outcome) {
			if o.Failed = n == 0 && r > 30 && r < 36; o.Failed {
				o.Nodes = []string{"a", "b", "c", "d"}
			}
		}, ""},
		{"second opinions on tasks that always fail, all at once", func(r, n int, o *Outcome) {
			if o.Task = o.Run; r < 60 && n == r%5 && r%2 == 0 {
				o.Task, o.Failed = fmt.Sprint("bad", r/2), true
			} else if n == 5 && r >= 60 && r < 90 {
				o.Task, o.Failed = fmt.Sprint("bad", r-60), true
			}
		}, ""},
		{"evidence ages out", func(r, n int, o *Outcome) {
			// Two failures in every tenth day, with nothing else on that node.
			late := time.Duration(r/10) * 10 * 24 * time.Hour
			o.Started, o.Ended, o.Failed = o.Started.Add(late), o.Ended.Add(late), n == 2
			if o.Failed && r%10 < 8 {
				o.Nodes = nil
			}
		}, ""},
	} {
		var convicted []string
		for _, v := range replay(NewLedger(defaults), rounds(100, 6, tt.edit)) {
			convicted = append(convicted, v.Node)
		}
		if slices.Sort(convicted); strings.Join(convicted, " ") != tt.want {
			t.Errorf("%s: convicted %q, want %q", tt.name, convicted, tt.want)
		}
	}
}

func TestAVerdictCanBeChecked(t *testing.T) {
	history := rounds(30, 4, func(r, n int, o *Outcome) {
		if o.Failed, o.Task = n == 3 && r >= 20, o.Run; n == 0 && r > 20 {
			o.Task = fmt.Sprint(r-1, ".3") // a second opinion
		}
	})
	l := NewLedger(defaults)
	want := []Verdict{{
		Node: "n3", At: dawn.Add(23*time.Minute + 23*time.Second), Runs: []string{"20.3", "21.3", "22.3", "23.3"},
		Reason: "failed 3 tasks that then succeeded on other nodes; it failed 4 of its last 4 runs, while the same work failed 0 of 72 on other nodes",
	}}
	if diff := cmp.Diff(want, replay(l, history)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if l.Reset("n3"); l.Convicted("n3") || l.Evidence("n3", dawn) != 0 {
		t.Error("a reset left evidence behind")
	}
}

// chaos is a history with every kind of trouble in it, long enough for groups to forget.
func chaos(seed uint64) []Outcome {
	random := rand.New(rand.NewPCG(seed, 0))
	var byNode [8]float64
	var byWork [3]float64
	return rounds(300, len(byNode), func(_, n int, o *Outcome) {
		chances, work := []float64{0, 0, 0, 0, 0.1, 0.5, 1}, random.IntN(len(byWork))
		if random.IntN(60) == 0 {
			byNode[n], byWork[work] = chances[random.IntN(len(chances))], chances[random.IntN(len(chances))]
		}
		o.Work, o.Task, o.Failed = fmt.Sprint(work), fmt.Sprint(random.IntN(900)), random.Float64() < max(byNode[n], byWork[work])
		if random.IntN(10) == 0 {
			o.Nodes = append(o.Nodes, fmt.Sprint("n", (n+1)%len(byNode)))
		}
	})
}

func TestASnapshotChangesNoVerdict(t *testing.T) {
	verdicts := 0
	for seed := range uint64(10) {
		whole, restored := NewLedger(defaults), NewLedger(defaults)
		for part := range slices.Chunk(chaos(seed), 97) {
			text, err := json.Marshal(restored.Snapshot())
			var snapshot Snapshot
			if err != nil || json.Unmarshal(text, &snapshot) != nil {
				t.Fatal(err)
			}
			restored = snapshot.Ledger(defaults)
			want := replay(whole, part)
			if diff := cmp.Diff(want, replay(restored, part)); diff != "" {
				t.Fatalf("seed %d (-whole +restored):\n%s", seed, diff)
			}
			for _, v := range want {
				verdicts++
				whole.Parole(v.Node)
				restored.Parole(v.Node)
			}
		}
	}
	if verdicts < 20 {
		t.Errorf("only %d verdicts were compared", verdicts)
	}
}

func TestMemoryIsBounded(t *testing.T) {
	l := NewLedger(defaults)
	replay(l, rounds(maxGroups/2, 4, func(_, _ int, o *Outcome) { o.Work = o.Run }))
	if size := l.Snapshot().Size(); size > maxGroups+fleetRuns {
		t.Errorf("it keeps %d runs", size)
	}
}
