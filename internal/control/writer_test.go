package control

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyNewsWaitsForACallerAndOnlyWhileOneIsExpected(t *testing.T) {
	news, call := request{}, request{awaited: true}
	for _, c := range []struct {
		name        string
		first, next request // the next comes after a millisecond
		expected    time.Duration
		size        int
		waited      time.Duration
	}{
		{"nobody is expected", news, call, 0, 1, 0},
		{"the caller comes back", news, call, maxLinger, 2, time.Millisecond},
		{"only more news comes", news, news, maxLinger, 2, maxLinger},
		{"a caller is waiting already", call, call, maxLinger, 1, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w, began := &Writer{requests: make(chan request, maxBatch)}, time.Now()
				defer time.AfterFunc(time.Millisecond, func() { w.requests <- c.next }).Stop()
				if batch := w.gather([]request{c.first}, began.Add(c.expected)); len(batch) != c.size || time.Since(began) != c.waited {
					t.Errorf("gathered %d in %v, want %d in %v", len(batch), time.Since(began), c.size, c.waited)
				}
			})
		})
	}
}
