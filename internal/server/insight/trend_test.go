package insight

import (
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
)

func TestATrendCoversItsSpan(t *testing.T) {
	db, now := storetest.Open(t, storetest.SQLite(t)), time.Date(2026, 1, 1, 15, 45, 5, 0, time.UTC)
	for _, span := range []time.Duration{5 * time.Minute, 7 * time.Minute, time.Hour, 24 * time.Hour, 90 * 24 * time.Hour} {
		err := db.Read(t.Context(), func(r store.Reader) error {
			trend, err := Trend(r, span, now)
			step := time.Duration(trend.StepSeconds) * time.Second
			if extra := now.Sub(trend.From) - span; extra < 0 || extra >= step || !trend.From.Add(time.Duration(trend.Steps)*step).After(now) || trend.Steps > maxSteps+1 {
				t.Errorf("%s: %+v", span, trend)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}
