package control

import (
	"log/slog"
	"testing"

	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
)

// A deposed leader loads while its successor writes. Tables of different commits would not fit
// together, as a run without its job. SQLite has one writer at a time, so cannot show them.
func TestALoadSeesOneCommit(t *testing.T) {
	location := storetest.Postgres(t)
	successor := storetest.Open(t, location)
	var first, last store.Head
	_, err := Open(storetest.Open(t, location), map[string]Loader{"overtaken": func(r store.Reader, s *State) (_ Kind, err error) {
		if _, err = successor.TakeTerm(); err == nil {
			first = s.head
			last, err = store.ReadHead(r)
		}
		return nil, err
	}}, slog.New(slog.DiscardHandler))
	if err != nil || first != last {
		t.Errorf("the load began at %+v, and ended at %+v: %v", first, last, err)
	}
}
