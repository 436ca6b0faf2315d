package insight

import (
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/store"
)

// maxSteps is as many bars as a phone can show.
const maxSteps = 48

// stepFor returns the shortest round step that covers a span.
func stepFor(span time.Duration) time.Duration {
	const day = 24 * time.Hour
	for _, step := range []time.Duration{store.FailurePeriod, 15 * time.Minute, 30 * time.Minute, time.Hour, 2 * time.Hour, 6 * time.Hour, 12 * time.Hour} {
		if span <= step*maxSteps {
			return step
		}
	}
	return day * (1 + (span-1)/(day*maxSteps))
}

// Trend counts the failures in the span before now. It begins and ends on whole steps, so it may cover a little more.
func Trend(r store.Reader, span time.Duration, now time.Time) (api.Trend, error) {
	step := stepFor(span)
	from := now.UTC().Add(-span).Truncate(step)
	steps := int(now.Sub(from)/step) + 1
	trend := api.Trend{From: from, StepSeconds: int(step.Seconds()), Steps: steps, Counts: []api.TrendCount{}}
	counts, err := store.FailureCounts(r, trend.From, step)
	for _, c := range counts { // a node's clock may be ahead
		trend.Counts = append(trend.Counts, api.TrendCount{Step: min(c.Step, steps-1), Category: c.Category, Blame: string(c.Blame), Runs: c.Runs})
	}
	return trend, err
}
