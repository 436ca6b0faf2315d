package lease

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// noticeAt returns when a lease's owner is to be told, or false for never. A
// short lease is let run for half of its time, or it would be told of as it was granted.
func (l *Lease) noticeAt(notice time.Duration) (time.Time, bool) {
	return l.Expires.Add(-min(notice, l.TTL/2)), l.State == Active && !l.Expires.IsZero() && !l.Told && notice > 0
}

// remind sets the timer that tells a lease's owner.
func (b *book) remind(s *control.State, l *Lease) {
	if at, wanted := l.noticeAt(s.Site().Leases.Notice); wanted {
		id := l.ID
		s.At(at, func(tx *control.Tx) {
			if l := b.leases[id]; l != nil {
				b.tell(tx, l)
			}
		})
	}
}

// followSettings sets the timers afresh if leases.notice has changed.
func (b *book) followSettings(s *control.State) {
	if notice := s.Site().Leases.Notice; notice != b.notice {
		b.notice = notice
		for _, l := range b.leases {
			b.remind(s, l)
		}
	}
}

// tell gives notice if it is due. After an outage it may be too late for that.
func (b *book) tell(tx *control.Tx, l *Lease) {
	if at, wanted := l.noticeAt(tx.Site().Leases.Notice); !wanted || at.After(tx.Now) || !l.Expires.After(tx.Now) {
		return
	}
	l.Told = true
	save(tx, l)
	b.board.update(l)
	event := fleet.Event{Kind: "lease.expiring", Message: fmt.Sprintf("%s's lease of %s expires at %s, in %s; to keep it: ostler lease renew %s",
		l.Owner, l.someNodes(), l.Expires.UTC().Format(time.RFC3339), TimeLeft(l.Expires, tx.Now), fleet.ShortID(l.ID))}
	if l.Description != "" {
		event.Message += " (" + l.Description + ")"
	}
	if len(l.Nodes) == 1 {
		event.Node = l.Nodes[0]
	}
	tx.Emit(event)
}

func (l *Lease) someNodes() string {
	const named = 3
	if len(l.Nodes) > named {
		return fmt.Sprintf("%s and %d more", strings.Join(l.Nodes[:named], ", "), len(l.Nodes)-named)
	}
	return strings.Join(l.Nodes, ", ")
}

// A Board holds the leases of which notice has been given. Every request looks
// at it, so it has a lock of its own, and nobody waits there for a commit.
type Board struct {
	mu      sync.RWMutex
	byOwner map[string][]api.LeaseNotice // soonest first; each is replaced, never changed
}

// Of returns a user's notices, the soonest first. They must not be changed.
func (b *Board) Of(user string) []api.LeaseNotice {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.byOwner[user]
}

func (b *Board) clear() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.byOwner = make(map[string][]api.LeaseNotice)
}

// update puts a lease up, or takes it down.
func (b *Board) update(l *Lease) {
	b.mu.Lock()
	defer b.mu.Unlock()
	notices := slices.DeleteFunc(slices.Clone(b.byOwner[l.Owner]), func(n api.LeaseNotice) bool { return n.Lease == l.ID })
	if l.Told && l.State == Active {
		notices = append(notices, api.LeaseNotice{Lease: l.ID, Nodes: l.someNodes(), ExpiresAt: l.Expires})
		slices.SortFunc(notices, func(x, y api.LeaseNotice) int {
			return cmp.Or(x.ExpiresAt.Compare(y.ExpiresAt), cmp.Compare(x.Lease, y.Lease))
		})
	}
	if b.byOwner[l.Owner] = notices; len(notices) == 0 {
		delete(b.byOwner, l.Owner)
	}
}

// TimeLeft says roughly how long it is until a lease expires.
func TimeLeft(expires, now time.Time) string {
	left := max(expires.Sub(now).Round(time.Second), time.Second)
	if left > time.Minute {
		left = left.Round(time.Minute)
	}
	return fleet.FormatDuration(left)
}
