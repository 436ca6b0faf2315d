package control

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

// commit applies a batch and answers each of its requests. It returns an error
// only if its last attempt to write failed.
func (w *Writer) commit(batch []request) error {
	unsure := w.unsure
	refusals, err := w.attempt(batch)
	if err == nil {
		for i, r := range batch {
			r.done(refusals[i])
		}
		return nil
	}
	w.log.Error("a commit failed", "commands", len(batch), "error", err)
	w.observer.CommitFailed()
	refuse := errUnavailable
	if w.unsure != nil && w.unsure != unsure {
		refuse = errUnknown
	}
	// Only a load shows that none of them has reached the disk.
	for singly := len(batch) > 1; singly && len(batch) > 0 && w.state != nil; batch = batch[1:] {
		err = w.commit(batch[:1])
	}
	for _, r := range batch {
		r.done(refuse(err))
	}
	return err
}

// attempt makes one transaction of a batch, and returns each command's refusal or nil.
func (w *Writer) attempt(batch []request) (refusals []error, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.holds() {
		return nil, errLapsed
	} else if w.state == nil {
		if w.trouble = w.load(); w.trouble != nil {
			return nil, w.trouble
		}
	}
	began := time.Now()
	tx := w.begin()
	tx.probing = w.trouble != nil
	refusals, err = tx.apply(batch)
	if err == nil {
		if id := tx.head.Stamp.TermID; !slices.Contains(w.terms, id) {
			w.terms = append(w.terms, id)
		}
		err = tx.commit(len(batch) > 0)
		tx.tally.Took = time.Since(began)
	}
	if err == nil {
		w.trouble, w.lastCommit = nil, tx.head.Stamp.Commit
		w.restoring.Store(tx.Restoring())
		tx.excuse(tx.tally.Took)
		tx.deliver()
		if tx.committing {
			w.observer.Committed(&tx.tally)
		}
		for _, alarm := range tx.alarms {
			w.log.Error(alarm)
		}
		w.topics.publish(tx.topics)
		return refusals, nil
	}

	tx.SQL.Rollback()
	w.discard()
	if tx.SQL.Sent() {
		w.unsure = tx
	}
	w.trouble = tx.SQL.Err()
	if loadErr := w.load(); loadErr != nil {
		w.trouble = loadErr
		return nil, errors.Join(err, loadErr)
	}
	// A commit can reach the disk although its answer was an error. To retry it would do it twice.
	if tx.SQL.Sent() && w.state.head.Stamp == tx.head.Stamp {
		return refusals, nil
	}
	return nil, err
}

// discard throws the memory away. Agents' links go with it, and the exchange
// that opens a new link repairs whatever was lost on the old one.
func (w *Writer) discard() {
	for _, a := range w.state.agents {
		if a.session != nil {
			a.session.Close()
		}
	}
	w.state = nil
}

func (w *Writer) begin() *Tx {
	return &Tx{State: w.state, SQL: w.db.Begin(), Now: time.Now()}
}

// apply runs the commands, and then all that follows from them.
func (tx *Tx) apply(batch []request) (refusals []error, err error) {
	defer func() {
		// A bug that one request reaches should cost that request, not the fleet its server.
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	if tx.Restoring() && tx.restore.Pending {
		tx.beginRestore(*tx.restore)
	}
	refusals = make([]error, len(batch))
	for i, r := range batch {
		writes := tx.SQL.Writes()
		refusals[i] = r.command(tx)
		var refusal *fleet.Refusal
		if refusals[i] != nil && (!errors.As(refusals[i], &refusal) || tx.SQL.Writes() > writes) {
			return nil, refusals[i]
		}
	}
	tx.deadline = time.Time{}
	tx.resumeBorneOut()
	tx.expireSilent()
	tx.fireTimers()
	for _, kind := range tx.kinds {
		if reviewer, ok := kind.(Reviewer); ok && tx.replan {
			reviewer.Review(tx)
		}
	}
	tx.place()
	for _, kind := range tx.kinds {
		if tasker, ok := kind.(Tasker); ok {
			tasker.Flush(tx)
		}
	}
	tx.writeLedger()
	if len(tx.timers) > 0 {
		tx.WakeAt(tx.timers[0].at)
	}
	return refusals, tx.SQL.Err()
}

// commit checks the term even for commands that changed nothing, since their answers too came from memory.
func (tx *Tx) commit(answering bool) error {
	if tx.SQL.Writes() == 0 && !tx.probing {
		if answering || len(tx.orders) > 0 {
			tx.SQL.CheckTerm(tx.head.Stamp)
		}
		return tx.SQL.Commit()
	}
	tx.head.Stamp = tx.stamp()
	tx.committing = true
	tx.Publish(TopicCommits)
	return tx.SQL.CommitAs(tx.head)
}

// load reads the state from the database, at start-up and after a failed commit alike.
func (w *Writer) load() error {
	if w.unsure != nil {
		if err := w.db.AwaitCommit(); err != nil {
			return fmt.Errorf("look up the last commit: %w", err)
		}
	}
	sql := w.db.BeginLoad()
	defer sql.Rollback()
	state, err := loadState(sql, w.loaders, time.Now())
	if err != nil {
		return fmt.Errorf("load the site: %w", err)
	}
	// A database that has lost commits gets a new term too, by which agents can tell.
	if !slices.Contains(w.terms, state.head.Stamp.TermID) || state.head.Stamp.Commit < w.lastCommit {
		return store.ErrDeposed
	}
	if err := sql.Commit(); err != nil {
		return err
	}
	w.state, w.lastCommit = state, state.head.Stamp.Commit
	w.restoring.Store(state.Restoring())
	state.excuse(time.Since(state.loaded))
	if tx := w.unsure; tx != nil && tx.head.Stamp == state.head.Stamp {
		w.observer.Committed(&tx.tally)
		w.topics.publish(tx.topics)
	}
	w.unsure = nil
	return nil
}
