package retention

import (
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/internal/agent/output"
)

func TestWideOutputIsTrimmedInTime(t *testing.T) {
	const limit, printed = 8 << 10, 100 << 10
	for _, tt := range []struct {
		name          string
		age           time.Duration
		full, trimmed bool
	}{
		{"while it is fresh", time.Hour, false, false},
		{"once it is old", 0, false, true},
		{"on a full disk", time.Hour, true, true},
	} {
		root := t.TempDir()
		w := output.NewWriter(filepath.Join(root, "run"), limit, 0)
		w.Widen(128 << 10)
		w.Write(false, make([]byte, printed))
		w.Close()
		s := shelf{roots: []string{root}, log: slog.New(slog.DiscardHandler)}
		s.keep("run")
		s.trimOutput(tt.age, limit, func(string) bool { return tt.full })

		var offset, skipped int64
		for offset < printed {
			out, err := output.Read(filepath.Join(root, "run"), offset)
			if err != nil || out.Next == offset {
				t.Fatalf("%s: nothing follows byte %d: %v", tt.name, offset, err)
			}
			offset = out.Next
			skipped += out.Skipped
		}
		if kept := printed - skipped; tt.trimmed && (kept < limit || kept > 2*limit) || !tt.trimmed && skipped > 0 {
			t.Errorf("%s: %d bytes are kept", tt.name, kept)
		}
	}
}
