package server

import (
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/internal/backup"
	"github.com/ostler-fleet/ostler/internal/control"
)

func TestRestoreModeSweepsNoArchives(t *testing.T) {
	start := func(opts Options) *Server {
		s, err := Start(t.Context(), opts)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = s.Wait() })
		return s
	}
	opts := Options{Home: t.TempDir(), Listen: "127.0.0.1:0", Log: slog.New(slog.DiscardHandler)}
	old, file := start(opts), filepath.Join(t.TempDir(), "site.backup")
	if _, _, err := backup.Save(file, func(w io.Writer) error { return old.leading().db.Dump(t.Context(), w, backup.Header{}) }); err != nil {
		t.Fatal(err)
	}
	opts.Home = t.TempDir()
	if _, err := Restore(t.Context(), opts, file); err != nil {
		t.Fatal(err)
	}
	s := start(opts)
	sum, err := s.leading().archives.Put([]byte(strings.Repeat("left by a run that the backup lacks", 2)))
	if err != nil {
		t.Fatal(err)
	}
	_ = filepath.WalkDir(filepath.Join(opts.Home, "archives"), func(path string, _ os.DirEntry, _ error) error {
		return os.Chtimes(path, time.Time{}, time.Now().Add(-2*archiveGrace))
	})
	for _, kept := range []bool{true, false} {
		s.leading().sweepArchives(t.Context())
		if _, err := s.leading().archives.Get(sum); kept != (err == nil) {
			t.Errorf("in restore mode: %v; the archive: %v", kept, err)
		}
		if err := s.leading().writer.Do(t.Context(), func(tx *control.Tx) error { return tx.FinishRestore("admin", false) }); err != nil {
			t.Fatal(err)
		}
	}
}
