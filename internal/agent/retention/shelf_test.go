package retention

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/internal/link"
)

func TestExpired(t *testing.T) {
	now := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	kept := []folder{{released: now.Add(-2 * time.Hour)}, {released: now.Add(-time.Hour)}, {released: now}}
	for _, tt := range []struct {
		name        string
		age         time.Duration
		count, want int
	}{
		{"within both bounds", 3 * time.Hour, 3, 0},
		{"too many", 3 * time.Hour, 2, 1},
		{"just too old", time.Hour, 3, 2},
		{"the tighter bound counts", 90 * time.Minute, 1, 2},
		{"none may be kept", time.Hour, 0, 3},
		{"none may be kept for any time", 0, 3, 3},
	} {
		if got := expired(kept, tt.age, tt.count, now); got != tt.want {
			t.Errorf("%s: expired() = %d, want %d", tt.name, got, tt.want)
		}
	}
}

func TestAgeCountsFromRelease(t *testing.T) {
	root := t.TempDir()
	dir := filepath.Join(root, "run")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.Chtimes(dir, time.Unix(1, 0), time.Unix(1, 0)); err != nil {
		t.Fatal(err)
	}
	log, unheld := slog.New(slog.DiscardHandler), func(string) bool { return false }
	j := Start([]string{root}, t.TempDir(), unheld, log)
	j.Configure(link.Settings{KeepScratch: time.Hour, MaxScratch: 1})
	j.Close()

	// Each restart must find the same time, or restarts would keep a folder for ever.
	var times [2]time.Time
	for i := range times {
		s := shelf{roots: []string{root}, log: log}
		if s.adopt(s.list(unheld)); len(s.kept) != 1 {
			t.Fatalf("kept = %v", s.kept)
		}
		times[i] = s.kept[0].released
	}
	if !times[0].Equal(times[1]) {
		t.Errorf("released at %v", times)
	}
}
