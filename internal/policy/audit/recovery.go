package audit

import "math"

// A recovery is the evidence that a convicted node works again. A history has
// no repairs and no probation, so only the node's later runs can tell.
//
// It is the ledger's test turned round: a cumulative likelihood ratio of "it
// fails as often as other nodes" against "it is still broken". A black hole
// comes back after 8 successes or so, and a node that failed only a third of
// its runs after 25 or more, which such a node seldom manages by luck.
type recovery struct {
	runs, failures int
	evidence       float64
}

const (
	recovered = 10.0
	// A broken node fails at least this share of the runs that would succeed elsewhere.
	mildest = 1.0 / 3
	// Even a black hole is taken to pass a few runs, so that one or two do not clear it.
	severest = 0.75
)

// add weighs a run against the usual rate on other nodes, and reports whether
// the node has now recovered.
func (r *recovery) add(failed bool, usual failureRate) bool {
	healthy := min(max(float64(usual), 0.02), 0.98)
	seen := float64(r.failures+1) / float64(r.runs+2)
	broken := max(healthy+(1-healthy)*mildest, min(seen, severest))

	ratio := (1 - healthy) / (1 - broken)
	if r.runs++; failed {
		r.failures++
		ratio = healthy / broken
	}
	r.evidence = max(r.evidence+math.Log(ratio), 0)
	return r.evidence >= recovered
}

// A failureRate is the share of the last hundred runs or so that failed.
type failureRate float64

func (f failureRate) after(failed bool) failureRate {
	const weight = 1.0 / 100
	if f *= 1 - weight; failed {
		f += weight
	}
	return f
}
