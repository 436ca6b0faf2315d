package link

import (
	"errors"
	"math/rand/v2"
	"time"
)

const (
	// The pause before the server is tried again starts short, since most outages are a restart.
	firstPause, longestPause = 50 * time.Millisecond, 3 * time.Second
	// busyPause thins a crowd, whose tries would otherwise take all of the server's time.
	busyPause = 12 * time.Second
)

// ErrBusy reports that the server has turned a link away, since too many are being opened.
var ErrBusy = errors.New("the server is busy with other agents")

// A Backoff spaces an agent's tries at a link. Its zero value starts afresh.
type Backoff struct{ pause time.Duration }

// After returns how long to wait after a failure. The jitter keeps a fleet from returning all at once.
func (b *Backoff) After(err error) time.Duration {
	if errors.Is(err, ErrBusy) {
		return longestPause/2 + rand.N(busyPause)
	}
	b.pause = min(max(2*b.pause, firstPause), longestPause)
	return b.pause/2 + rand.N(b.pause/2)
}
