// Package control is the one writer.
//
// The writer keeps live state in memory: nodes, open runs and unfinished work.
// It applies the commands that are waiting, places what it then can, writes all
// of that in one transaction, and only then replies and tells the agents. So
// nobody ever acts on a change that a crash could undo.
//
// When a commit fails, the memory may be ahead of the disk. The writer throws
// it away and loads it again as it does at start-up, then retries the commands
// one by one, so that a bad one is refused alone.
//
// It knows no kind of work. Each kind plugs in as a Kind.
package control

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

const (
	// maxBatch bounds how long the first command of a commit waits for the rest.
	maxBatch = 512
	// reloadPause is the wait before a database that failed is tried again.
	reloadPause = time.Second
	// maxLinger bounds how long agents' news waits to share a commit with a caller's next command.
	maxLinger = 2 * time.Millisecond
)

// A Command changes the state. One that returns a *fleet.Refusal must have
// changed nothing. It may be called again after a failed commit, so it must
// keep no pointer into the state from one call to the next.
type Command func(tx *Tx) error

var errLapsed = errors.New("the server's lease has run out")

type request struct {
	command Command
	done    func(error)
	awaited bool // by a caller, who can do nothing until it is answered
}

func isAwaited(r request) bool { return r.awaited }

// A Writer owns a site's live state and its database's writes.
type Writer struct {
	db        *store.DB
	holds     func() bool
	log       *slog.Logger
	loaders   map[string]Loader
	terms     []string // the ids of its own: one from its start, and one for each epoch that it has begun
	requests  chan request
	stopped   chan struct{}
	topics    topics
	observer  Observer
	restoring atomic.Bool // as last committed

	// mu is held from the first command of a commit until its orders are sent.
	mu    sync.RWMutex
	state *State // nil while it cannot be loaded
	// trouble is why the database last failed, until it has taken a write again.
	trouble error
	// unsure is a commit whose answer was an error, until a load shows whether it reached the disk.
	unsure *Tx
	// lastCommit is the newest that is known to have.
	lastCommit int64
}

// Open takes a new term and loads the state. Nothing is written until Run is called.
func Open(db *store.DB, loaders map[string]Loader, log *slog.Logger) (*Writer, error) {
	term, err := db.TakeTerm()
	if err != nil {
		return nil, fmt.Errorf("take a new term: %w", err)
	}
	return Lead(db, term, func() bool { return true }, loaders, log)
}

// Lead is Open for a term that came with a lease. The writer stops once that no longer holds.
func Lead(db *store.DB, term fleet.Stamp, holds func() bool, loaders map[string]Loader, log *slog.Logger) (*Writer, error) {
	w := &Writer{
		db: db, holds: holds, log: log, loaders: loaders, terms: []string{term.TermID}, observer: nobody{},
		requests: make(chan request, maxBatch),
		stopped:  make(chan struct{}),
	}
	return w, w.load()
}

// Run applies commands until ctx ends, or another server takes over. It wakes
// for a command or a deadline, and for nothing else.
func (w *Writer) Run(ctx context.Context) error {
	defer close(w.stopped)
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	var expected time.Time
	for {
		var batch []request
		select {
		case <-ctx.Done():
			return nil
		case <-alarm.C:
		case r := <-w.requests:
			batch = append(batch, r)
		}
		batch = w.gather(batch, expected)
		began := time.Now()
		err := w.commit(batch)
		if slices.ContainsFunc(batch, isAwaited) {
			expected = time.Now().Add(min(time.Since(began), maxLinger))
		}
		switch {
		case errors.Is(err, store.ErrDeposed):
			return fleet.Refuse(fleet.Conflict, "%s", store.ErrDeposed).Try("run one server for each SQLite file; standbys need PostgreSQL")
		case err != nil || w.trouble != nil:
			alarm.Reset(reloadPause)
		case w.state.deadline.IsZero():
			alarm.Stop()
		default:
			alarm.Reset(time.Until(w.state.deadline))
		}
	}
}

// gather adds the requests that are waiting. A caller who was just answered often has more to ask, and would have
// to sit out a commit that began a moment too soon. So while one is expected, a batch that nobody awaits is held back.
func (w *Writer) gather(batch []request, expected time.Time) []request {
	for len(batch) < maxBatch {
		if len(w.requests) > 0 {
			batch = append(batch, <-w.requests)
			continue
		}
		wait := time.Until(expected)
		if wait <= 0 || slices.ContainsFunc(batch, isAwaited) {
			break
		}
		select {
		case r := <-w.requests:
			batch = append(batch, r)
		case <-time.After(wait):
		}
	}
	return batch
}

// Do applies a command, and returns once it is on disk or refused.
func (w *Writer) Do(ctx context.Context, command Command) error {
	result := make(chan error, 1)
	if err := w.post(ctx, request{command: command, done: func(err error) { result <- err }, awaited: true}); err != nil {
		return err
	}
	select {
	case err := <-result:
		return err
	case <-w.stopped:
	}
	select {
	case err := <-result: // it was answered first
		return err
	default:
		return errUnknown(errStopped())
	}
}

// Post queues a command without waiting for it. Commands are applied in the
// order in which they were posted. The writer calls done, which must not block.
func (w *Writer) Post(ctx context.Context, command Command, done func(error)) error {
	return w.post(ctx, request{command: command, done: done})
}

func (w *Writer) post(ctx context.Context, r request) error {
	select {
	case w.requests <- r:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-w.stopped:
		return errStopped()
	}
}

// View calls fn with the state as it was last committed. fn must change
// nothing, keep nothing and be quick, since the writer waits for it.
func (w *Writer) View(fn func(*State) error) error {
	w.mu.RLock()
	defer w.mu.RUnlock()
	if w.state == nil {
		return errUnavailable(w.trouble)
	}
	return fn(w.state)
}

// Trouble returns a refusal while the database takes no writes, and otherwise nil.
func (w *Writer) Trouble() error {
	w.mu.RLock()
	defer w.mu.RUnlock()
	if w.trouble != nil {
		return errUnavailable(w.trouble)
	}
	return nil
}

func errStopped() error {
	return fleet.Refuse(fleet.Unavailable, "the server is stopping, or no longer leads").Try("try again")
}

func errUnknown(cause error) error {
	refusal := fleet.Refuse(fleet.Unavailable, "the write was cut short, and may have taken effect: %s", cause).Try("try again with the same idempotency key, which finds out")
	refusal.InDoubt = true
	return refusal
}

func errUnavailable(cause error) error {
	if errors.Is(cause, store.ErrDeposed) || errors.Is(cause, errLapsed) {
		return errStopped()
	}
	return fleet.Refuse(fleet.Unavailable, "the server's database failed: %s", cause).Try("try again; if it goes on, check the server's disk and its log")
}
