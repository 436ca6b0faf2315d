package archive

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestFitTimes(t *testing.T) {
	now := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	const ms = time.Millisecond
	// Times are given as how far they are ahead of now.
	type offsets = map[string]time.Duration
	for _, tt := range []struct {
		name       string
		precision  time.Duration
		have, want offsets
	}{
		{"the past is kept", 1, offsets{"a": -time.Hour - 1, "b": -time.Hour, "c": -1}, offsets{"a": -time.Hour - 1, "b": -time.Hour, "c": -1}},
		{"the future comes before now, in order", 1,
			offsets{"a": -time.Hour, "b": time.Minute, "c": time.Minute, "d": time.Hour},
			offsets{"a": -time.Hour, "b": -clockLag - 1, "c": -clockLag - 1, "d": -clockLag}},
		{"the future stays after the recent past", 1, offsets{"a": -ms, "b": time.Hour}, offsets{"a": -clockLag - 1, "b": -clockLag}},
		{"whole seconds keep the order", time.Second,
			offsets{"a": -time.Hour + ms, "b": -9900 * ms, "c": -9800 * ms},
			offsets{"a": -time.Hour, "b": -11 * time.Second, "c": -10 * time.Second}},
		{"a tree with no times gets none", 1, offsets{"a": time.Unix(0, 0).Sub(now)}, offsets{}},
	} {
		times := make(map[string]time.Time)
		for name, offset := range tt.have {
			times[name] = now.Add(offset)
		}
		got := make(offsets)
		for name, at := range fitTimes(times, now, tt.precision) {
			got[name] = at.Sub(now)
		}
		if diff := cmp.Diff(tt.want, got); diff != "" {
			t.Errorf("%s (-want +got)\n%s", tt.name, diff)
		}
	}
}
