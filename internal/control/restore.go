package control

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

// A Restorer is a Kind that must check its records against the fleet when the database turns out to be an older copy.
type Restorer interface {
	// Distrust is called when restore mode begins, before any further report is taken.
	Distrust(tx *Tx)
	// Doubts lists what of its work is still in doubt.
	Doubts(s *State) []fleet.Doubt
	// Decide carries out an admin's decision, which is among the doubt's choices.
	Decide(tx *Tx, by fleet.User, d fleet.Doubt, choice string) error
}

// Restoring reports whether the site is in restore mode.
func (s *State) Restoring() bool { return s.restore != nil }

// RestoreMode returns since when and why it is, or nil. The record is replaced, never changed, so it may be kept.
func (s *State) RestoreMode() *store.RestoreMode { return s.restore }

// Restoring is State.Restoring for callers that must not wait for a commit.
func (w *Writer) Restoring() bool { return w.restoring.Load() }

// InDoubt reports whether the site is in restore mode, or has records that are still distrusted since it was.
func (s *State) InDoubt() bool {
	return s.Restoring() || slices.ContainsFunc(slices.Collect(maps.Values(s.marks)), func(ids map[string]string) bool { return len(ids) > 0 })
}

// Expecting reports whether the server has just started, and an agent has yet to show whether the database is an older copy.
func (s *State) Expecting(now time.Time) bool {
	return now.Sub(s.loaded) < s.site.GracePeriod && s.anyNode((*Node).unheard)
}

// Witness takes the newest stamp that an agent has seen, before its report. If
// the database lacks that commit it is an older copy, and restore mode begins.
func (tx *Tx) Witness(agent string, seen fleet.Stamp) error {
	a, err := tx.Agent(agent)
	if err != nil {
		return err
	}
	if behind, err := store.Lacks(tx.SQL, seen); !behind || err != nil {
		return err
	}
	tx.head.Stamp = tx.SQL.BeginEpoch(tx.head.Stamp, tx.Now)
	tx.beginRestore(store.RestoreMode{Since: tx.Now,
		Cause: fmt.Sprintf("the database is an older copy, without commit %d of term %d, which node %s has seen", seen.Commit, seen.Term, a.Name)})
	return nil
}

func (tx *Tx) beginRestore(mode store.RestoreMode) {
	mode.Pending = false
	tx.restore = &mode
	tx.SQL.SetRestoreMode(&mode)
	tx.Emit(fleet.Event{Kind: "restore.began", Message: mode.Cause})
	tx.Publish(TopicRestore)
	for _, r := range tx.restorers() {
		r.Distrust(tx)
	}
	tx.Replan()
}

// restorers puts the writer's own first, since the kinds' doubts follow from those.
func (s *State) restorers() []Restorer {
	all := []Restorer{nodeDoubts{}, runDoubts{}, operationDoubts{}}
	for _, name := range slices.Sorted(maps.Keys(s.kinds)) {
		if r, ok := s.kinds[name].(Restorer); ok {
			all = append(all, r)
		}
	}
	return all
}

// Doubts lists all that is in doubt. Some may outlast a mode that was ended by force.
func (s *State) Doubts() (all []fleet.Doubt) {
	for _, r := range s.restorers() {
		doubts := r.Doubts(s)
		slices.SortFunc(doubts, func(a, b fleet.Doubt) int {
			return cmp.Or(cmp.Compare(a.Kind, b.Kind), fleet.CompareNames(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
		})
		all = append(all, doubts...)
	}
	return all
}

// Decide carries out an admin's decision on one doubt, and returns the doubt as it was.
func (tx *Tx) Decide(by fleet.User, kind, id, choice string) (fleet.Doubt, error) {
	for _, r := range tx.restorers() {
		for _, d := range r.Doubts(tx.State) {
			if d.Kind != kind || d.ID != id {
				continue
			}
			if !slices.Contains(d.Choices, choice) {
				return d, fleet.Refuse(fleet.Conflict, "%.20q is not a choice for %s %s: %s", choice, d.Kind, d.Name, d.Why).Try("see its choices with: ostler restore status")
			}
			if err := r.Decide(tx, by, d, choice); err != nil {
				return d, err
			}
			tx.Emit(fleet.Event{Kind: "restore.decided", Actor: by.Name, Node: d.Node, Message: fmt.Sprintf("chose to %s %s %s (%s)", choice, d.Kind, d.Name, d.ID)})
			tx.fleetChanged(nil)
			tx.Replan()
			return d, nil
		}
	}
	return fleet.Doubt{}, fleet.Refuse(fleet.NotFound, "no %.20s with the id %.80q is in doubt", kind, id).Try("see what is with: ostler restore status")
}

// FinishRestore ends restore mode. Force ends it although doubts are left, and decides none: what is distrusted stays so.
func (tx *Tx) FinishRestore(by string, force bool) error {
	if !tx.Restoring() {
		return nil
	}
	message := "no doubts were left"
	if left := tx.Doubts(); len(left) > 0 && !force {
		return fleet.Refuse(fleet.Conflict, "doubts are left: %d, such as %s %s", len(left), left[0].Kind, left[0].Name).
			Try("see them with `ostler restore status`; --force ends the mode, and leaves them all as they are")
	} else if len(left) > 0 {
		message = fmt.Sprintf("ended by force, with doubts left: %d", len(left))
	}
	tx.restore = nil
	tx.SQL.SetRestoreMode(nil)
	for n := range tx.Nodes() {
		if n.IsCluster() {
			tx.recordon(n)
		}
	}
	tx.Emit(fleet.Event{Kind: "restore.finished", Actor: by, Message: message})
	tx.Publish(TopicRestore)
	tx.Replan()
	return nil
}
