package agent

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

const (
	seenFile = "seen.json"
	// seenSize is fixed, and within a sector, so one write replaces the record whole and needs no new room.
	seenSize = 256
)

// A witness remembers the newest stamp on any orders, by which a server learns
// that its database is an older copy.
//
// It writes with no fsync. That outlasts kill -9, and a loss of power takes the
// keeper too, whose runs are then never ordered again.
type witness struct {
	path string
	file *os.File // nil until it could be opened
	kept fleet.Stamp
}

func openWitness(dir string) *witness {
	w := &witness{path: filepath.Join(dir, seenFile)}
	if text, err := os.ReadFile(w.path); err == nil {
		_ = json.Unmarshal(text, &w.kept) // a damaged record shows nothing
	}
	return w
}

func (w *witness) keep(stamp fleet.Stamp) (err error) {
	if stamp == w.kept {
		return nil
	}
	if w.file == nil {
		if w.file, err = os.OpenFile(w.path, os.O_WRONLY|os.O_CREATE, 0o600); err != nil {
			return err
		}
	}
	text, _ := json.Marshal(stamp) // its types cannot fail
	text = append(text, bytes.Repeat([]byte{' '}, max(seenSize-len(text), 0))...)
	if _, err = w.file.WriteAt(text, 0); err == nil {
		w.kept = stamp
	}
	return err
}

// close syncs, since the keeper may now retire, and its record does outlast a loss of power.
func (w *witness) close() {
	if w.file != nil {
		_, _ = w.file.Sync(), w.file.Close() // the kernel still has the record
		w.file = nil
	}
}
