package place

import (
	"testing"
	"time"
)

func TestDepth(t *testing.T) {
	for _, tt := range []struct {
		runs int
		took time.Duration
		want int
	}{
		{1, time.Millisecond, 0},
		{5, time.Millisecond, 5},
		{500, time.Millisecond, maxAhead},
		{500, 10 * time.Millisecond, 5},
		{500, 26 * time.Millisecond, 0},
		{500, -time.Hour, maxAhead}, // its clock was set back
	} {
		var s Streak
		for range tt.runs {
			s = s.Add("work", tt.took)
		}
		if got := s.Depth(); got != tt.want {
			t.Errorf("after %d runs of %s the depth is %d, want %d", tt.runs, tt.took, got, tt.want)
		}
		if got := s.Add("other", tt.took).Depth() + s.Add("work", 5*time.Hour).Depth(); got != 0 {
			t.Errorf("after other work, or a long run, the depth is %d", got)
		}
	}
}
