package control

import "github.com/ostler-fleet/ostler/internal/store"

// marks are the records that a restored database may have wrong: a note for each, by kind and id.
type marks map[string]map[string]string

func (m marks) add(mark store.Mark) {
	if m[mark.Kind] == nil {
		m[mark.Kind] = make(map[string]string)
	}
	m[mark.Kind][mark.ID] = mark.Note
}

// Distrusted reports whether a record has yet to be borne out, by a node or a person.
func (s *State) Distrusted(kind, id string) bool {
	_, marked := s.marks[kind][id]
	return marked
}

// Distrust marks a record, durably, until Trust is called for it. A kind of work marks its own under its name.
func (tx *Tx) Distrust(kind, id string) { tx.mark(store.Mark{Kind: kind, ID: id}) }

func (tx *Tx) mark(m store.Mark) {
	if !tx.Distrusted(m.Kind, m.ID) {
		tx.marks.add(m)
		tx.SQL.AddMark(m)
	}
}

// Trust removes a record's mark, if it has one.
func (tx *Tx) Trust(kind, id string) {
	if tx.Distrusted(kind, id) {
		delete(tx.marks[kind], id)
		tx.SQL.DeleteMark(kind, id)
		tx.Replan()
	}
}

func (s *State) loadRestore(r store.Reader) (err error) {
	if s.restore, err = store.ReadRestoreMode(r); err != nil {
		return err
	}
	all, err := store.Marks(r)
	s.marks = make(marks)
	for _, m := range all {
		s.marks.add(m)
	}
	return err
}
