package blame

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// A broken node kills one of these shares of the runs that would have succeeded.
const blackHole, lemon = 0.95, 0.45

const (
	// leastRate keeps one failure of flawless work from counting for too much.
	leastRate = 0.01
	// weightMargin is how much a failure may yet gain, as its peers' results arrive.
	weightMargin = 1.0
	// widespread is the doubt at which a failure is not named in a verdict.
	widespread = 0.5
)

// successWeight is the least that a success counts for a node.
var successWeight = -math.Log(1 - lemon)

// An exhibit is one of a node's runs, as it compares with other nodes' today.
type exhibit struct {
	*entry
	peers    *group
	chance   float64 // that it would have failed on a sound node
	shared   float64 // by this many nodes
	redeemed bool    // its task then succeeded elsewhere
}

// exhibits returns a node's runs, newest first.
func (l *Ledger) exhibits(name string, r *record) []exhibit {
	all := make([]exhibit, 0, len(r.runs))
	seen, lately := make(map[*group]tally), make(map[*group]float64)
	for _, e := range slices.Backward(r.runs) {
		x := exhibit{entry: e}
		if e.failed() {
			x.peers = l.peers(e, r)
			t, ok := seen[x.peers]
			if !ok {
				t, lately[x.peers] = x.peers.usual(name, l.horizon()), x.peers.lately(name, r.runs[0].Submitted)
			}
			x.chance, x.shared = max(leastRate, t.rate(), x.peers.doubt(e)), float64(len(e.Nodes))
			if x.peers.Proven >= e.Submitted {
				x.chance = max(x.chance, lately[x.peers])
			}
			// The node's own failures raise the estimate for its others, so work that has
			// hardly run elsewhere, or is pinned here, proves little however often it fails.
			seen[x.peers] = tally{t.failed + 1, t.all + 1}
			if t := l.tasks[e.Task]; t != nil && t.Succeeded {
				x.redeemed = true
			} else if e.Failure.Repeat {
				x.chance = 1 // it was sent here for having failed, so the work's usual rate says nothing of it
			} else if t != nil {
				x.shared = max(x.shared, float64(len(t.Nodes)))
			}
		}
		all = append(all, x)
	}
	return all
}

// weigh sets a node's score, and returns where in its record the evidence
// begins. The score is the logarithm of how much likelier the node's latest runs
// are if it is broken than if it is sound, over the stretch that gives the most.
func (l *Ledger) weigh(name string, r *record) (from int) {
	exhibits := l.exhibits(name, r)
	r.Score = 0
	for _, kills := range []float64{blackHole, lemon} {
		var sum, inBurst float64
		var burst *failure // the last of the burst that is being read
		unproven, pooled := make(map[*group]float64), make(map[*group]float64)
		var served nameSet // the owners whose later runs have succeeded here
		for i, x := range exhibits {
			if !x.failed() {
				sum += math.Log(1 - kills)
				clear(unproven)
				served.add(x.Owner)
				continue
			}
			if burst == nil || x.Failure.Burst != burst.Burst {
				burst, inBurst = x.Failure, 0
			}
			weight := min(math.Log(kills/x.chance+1-kills)/x.shared, provenBurst+burst.Alone-inBurst)
			if x.peers.Proven < x.Submitted {
				weight = min(weight, unprovenStreak+burst.Alone-unproven[x.peers])
				unproven[x.peers] += max(weight, 0)
			}
			// One user's one-off jobs may be pinned here, and broken, if the node goes on serving others.
			if x.peers.Scope == ofOwner && !x.redeemed && slices.ContainsFunc(served, func(owner string) bool { return owner != x.Owner }) {
				weight = min(weight, provenBurst-pooled[x.peers])
			}
			x.Failure.Weight = max(weight, 0)
			pooled[x.peers] += x.Failure.Weight
			sum, inBurst = sum+x.Failure.Weight, inBurst+x.Failure.Weight
			if sum > r.Score {
				r.Score, from = sum, len(exhibits)-1-i
			}
		}
	}
	return from
}

// forgive drops the start of a node's record, where successes have made up for its failures.
func (r *record) forgive() {
	debt, from := 0.0, 0
	for i, e := range r.runs {
		if e.failed() {
			debt += e.Failure.Weight + weightMargin
		} else if debt -= successWeight; debt <= 0 {
			debt, from = 0, i+1
		}
	}
	r.runs = r.runs[from:]
}

// verdict puts the evidence against a node in words that can be checked against its runs.
func (l *Ledger) verdict(name string, r *record, from int) Verdict {
	// The first failures of a streak may have added nothing to the score, and are the node's all the same.
	for from > 0 && r.runs[from-1].failed() {
		from--
	}
	v := Verdict{Node: name, At: time.UnixMicro(int64(l.now)).UTC()}
	var own, others tally
	var compared []*group
	redeemed := make(map[string]bool)
	for _, e := range r.runs[from:] {
		if own.all++; !e.failed() {
			continue
		}
		own.failed++
		peers := l.peers(e, r)
		if t := l.tasks[e.Task]; t != nil && t.Succeeded {
			redeemed[e.Task] = true
		} else if peers.doubt(e) >= widespread && own.all < len(r.runs[from:]) {
			continue
		}
		v.Runs = append(v.Runs, e.Run)
		if !slices.Contains(compared, peers) {
			compared = append(compared, peers)
			t := peers.usual(name, l.horizon())
			others = tally{others.failed + t.failed, others.all + t.all}
		}
	}
	work := "the same work"
	if slices.ContainsFunc(compared, func(g *group) bool { return g.Scope == ofOwner }) {
		work = "the same users' work"
	}
	comparison := fmt.Sprintf("%d of its last %d runs, while %s failed %d of %d on other nodes", own.failed, own.all, work, others.failed, others.all)
	switch len(redeemed) {
	case 0:
		v.Reason = "failed " + comparison
	case 1:
		v.Reason = "failed 1 task that then succeeded on another node; it failed " + comparison
	default:
		v.Reason = fmt.Sprintf("failed %d tasks that then succeeded on other nodes; it failed %s", len(redeemed), comparison)
	}
	return v
}
