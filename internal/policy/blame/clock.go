package blame

import "time"

// A clock that was ahead for a moment leaves times that lie in the future once it
// is put right. They would outrank all that happens until then, so they are moved back.

// clockSlack is how far a clock may step back without that being done.
const clockSlack = time.Second

// rewind moves every time in the ledger that lies after now back to now.
func (l *Ledger) rewind(now instant) {
	clamp := func(times ...*instant) {
		for _, t := range times {
			*t = min(*t, now)
		}
	}
	clampRuns := func(runs []*entry) {
		for _, e := range runs {
			clamp(&e.Submitted, &e.Started, &e.Ended)
			if e.failed() {
				clamp(&e.Failure.Burst)
			}
		}
	}
	clamp(&l.now, &l.swept)
	clampRuns(l.latest)
	for _, r := range l.nodes {
		clampRuns(r.runs)
	}
	for _, g := range l.groups {
		clamp(&g.Proven, &g.LastSuccess, &g.LastEnded)
		clampRuns(g.runs)
	}
	for _, t := range l.tasks {
		clamp(&t.Ended)
	}
}

// Rewound returns the standing with a failure or a verdict that lies in the future moved back to now.
// The pause or the cool-down that followed it keeps its length.
func (s Standing) Rewound(now time.Time) Standing {
	if ahead := s.Pace.LastFailure.Sub(now); ahead > clockSlack {
		s.Pace.LastFailure = now
		s.Pace.Since = earlier(s.Pace.Since, now)
		s.Pace.Until = movedBack(s.Pace.Until, ahead)
	}
	if s.Verdict != nil && s.Verdict.At.Sub(now) > clockSlack {
		verdict := *s.Verdict
		s.Until = movedBack(s.Until, verdict.At.Sub(now))
		verdict.At = now
		s.Verdict = &verdict
	}
	return s
}

func movedBack(t time.Time, by time.Duration) time.Time {
	if t.IsZero() {
		return t
	}
	return t.Add(-by)
}
