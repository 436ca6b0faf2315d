package process

import (
	"errors"
	"sync"
	"time"

	"github.com/ostler-fleet/ostler/internal/agent/keeper"
)

// pingEvery is how often a keeper is asked whether it is still carrying out its orders.
const pingEvery = 5 * time.Second

// ErrResumed ends a Watch during which a keeper was stalled. Orders were not given meanwhile, so the link must begin again.
var ErrResumed = errors.New("a keeper that was stalled is no longer so")

// stalls are the keepers that are alive and do not answer. They are under the back end's lock.
type stalls struct {
	keepers map[keeper.Folder]bool
	latest  string // the reason of the last to stall
	// begun is closed while there is any such keeper, and ended while there is none.
	begun, ended chan struct{}
}

func newStalls() stalls {
	s := stalls{keepers: make(map[keeper.Folder]bool), begun: make(chan struct{}), ended: make(chan struct{})}
	close(s.ended)
	return s
}

func (b *Backend) stall(f keeper.Folder, why string) {
	b.cfg.Log.Error("the node can do nothing with its runs", "reason", why)
	b.mu.Lock()
	defer b.mu.Unlock()
	s := &b.stalls
	if len(s.keepers) == 0 {
		close(s.begun)
		s.ended = make(chan struct{})
	}
	s.keepers[f] = true
	s.latest = why
}

// resume notes that a keeper has answered, or is gone.
func (b *Backend) resume(f keeper.Folder) {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := &b.stalls
	if !s.keepers[f] {
		return
	}
	delete(s.keepers, f)
	if len(s.keepers) == 0 {
		close(s.ended)
		s.begun = make(chan struct{})
	}
}

// ping asks a keeper for a sign of life now and then, until stop is called. heard must be called with each answer.
func (b *Backend) ping(m *mirror) (heard, stop func()) {
	if m.version != keeper.Version { // Another release's keeper may not know the question.
		return func() {}, func() {}
	}
	answers := make(chan struct{}, 1)
	done := make(chan struct{})
	var pinger sync.WaitGroup
	pinger.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(pingEvery):
			}
			answered := m.folder.Await(func(why string) { b.stall(m.folder, why) })
			m.conn.Send(keeper.Orders{Ping: true})
			select {
			case <-done:
			case <-answers:
			}
			answered()
			b.resume(m.folder)
		}
	})
	heard = func() { answers <- struct{}{} }
	stop = func() {
		close(done)
		pinger.Wait()
	}
	return heard, stop
}
