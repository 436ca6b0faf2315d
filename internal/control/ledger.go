package control

import (
	"github.com/ostler-fleet/ostler/internal/policy/blame"
	"github.com/ostler-fleet/ostler/internal/store"
)

// leastJournal is how many notes are replayed at a start, at most, unless the snapshot itself is larger.
const leastJournal = 2000

// A ledger is the blame ledger, kept on disk as a snapshot and a journal of
// what came after it. Each commit writes its notes, so a crash forgets no
// evidence; snapshots keep the time to load it from growing with the history.
type ledger struct {
	*blame.Ledger
	unwritten    []note
	journal      int // notes on disk
	snapshotSize int
}

// A note is one call that changes the ledger. Its JSON is a stored format.
type note struct {
	Outcome *blame.Outcome `json:"outcome,omitempty"`
	Convict string         `json:"convict,omitempty"`
	Parole  string         `json:"parole,omitempty"`
	Reset   string         `json:"reset,omitempty"`
}

func (l *ledger) note(n note) []blame.Verdict {
	l.unwritten = append(l.unwritten, n)
	return l.replay(n)
}

func (l *ledger) replay(n note) []blame.Verdict {
	switch {
	case n.Outcome != nil:
		return l.Record(*n.Outcome)
	case n.Convict != "":
		l.Convict(n.Convict)
	case n.Parole != "":
		l.Parole(n.Parole)
	default:
		l.Reset(n.Reset)
	}
	return nil
}

func (tx *Tx) writeLedger() {
	l := &tx.ledger
	if len(l.unwritten) == 0 {
		return
	}
	if l.journal += len(l.unwritten); l.journal < max(leastJournal, l.snapshotSize) {
		tx.SQL.Exec(`INSERT INTO ledger_journal (commit_no, notes) VALUES ($1, $2)`, tx.stamp().Commit, store.JSON(&l.unwritten))
	} else {
		snapshot := l.Snapshot()
		tx.SQL.Exec(`DELETE FROM ledger_journal`)
		tx.SQL.Exec(`DELETE FROM ledger_snapshot`)
		tx.SQL.Exec(`INSERT INTO ledger_snapshot (snapshot) VALUES ($1)`, store.JSON(snapshot))
		l.journal, l.snapshotSize = 0, snapshot.Size()
	}
	l.unwritten = nil
}

func loadLedger(r store.Reader, settings blame.Settings) (ledger, error) {
	snapshot, _, err := store.First(r, store.JSONColumn[blame.Snapshot], `SELECT snapshot FROM ledger_snapshot`)
	if err != nil {
		return ledger{}, err
	}
	l := ledger{Ledger: snapshot.Ledger(settings), snapshotSize: snapshot.Size()}
	commits, err := store.Select(r, store.JSONColumn[[]note], `SELECT notes FROM ledger_journal ORDER BY commit_no`)
	for _, notes := range commits {
		for _, n := range notes {
			l.replay(n) // its verdicts were acted on at the time
		}
		l.journal += len(notes)
	}
	return l, err
}
