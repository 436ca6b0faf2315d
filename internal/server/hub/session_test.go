package hub

import (
	"bytes"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/internal/archive"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

func TestAnOutcomeGoesOnWhetherOrNotItsArchiveIsStored(t *testing.T) {
	for dir, stored := range map[string]bool{"archives": true, "missing/archives": false} {
		var log bytes.Buffer
		archives := archive.NewFolder(filepath.Join(t.TempDir(), dir))
		s := &session{hub: &Hub{archives: archives}, log: slog.New(slog.NewTextHandler(&log, nil))}
		outcomes := []fleet.Outcome{{Run: "a", Archive: []byte("left"), FailureLog: []byte("log")}, {Run: "b"}}
		s.storeArchives(outcomes)
		o := outcomes[0]
		data, _ := archives.Get(o.ArchiveSum)
		if o.Archive != nil || string(o.FailureLog) != "log" || (o.ArchiveSum != "") != stored || (string(data) == "left") != stored || outcomes[1].ArchiveSum != "" {
			t.Errorf("%s: %+v, having stored %q", dir, outcomes, data)
		}
		if strings.Contains(log.String(), "run=a") == stored {
			t.Errorf("%s: logged %q", dir, log.String())
		}
	}
}
