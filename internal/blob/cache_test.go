package blob

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestOnlyFilesThatNobodyHasHadForLongAreEvicted(t *testing.T) {
	dir, sum := t.TempDir(), strings.Repeat("a", 64)
	c, err := OpenCache(filepath.Join(dir, "images"))
	if err != nil {
		t.Fatal(err)
	}
	name := filepath.Join(dir, "in-use")
	keptAfter := func(what error, cutoff time.Duration) bool {
		if err := errors.Join(what, c.Evict(time.Now().Add(cutoff), 1)); err != nil {
			t.Fatal(err)
		}
		_, err := os.Stat(filepath.Join(c.dir, sum))
		return err == nil
	}
	if !keptAfter(c.Link(t.Context(), sum, name, func(draft string) error { return os.WriteFile(draft, nil, 0o600) }), time.Hour) {
		t.Error("an image in use was evicted")
	}
	if !keptAfter(os.Remove(name), -time.Hour) {
		t.Error("an image that was just in use was evicted")
	}
	if keptAfter(nil, time.Hour) {
		t.Error("an image that has long been unused was kept")
	}
}

func TestACacheKeepsToItsRoom(t *testing.T) {
	dir := t.TempDir()
	c, err := OpenCache(filepath.Join(dir, "cache"))
	for _, name := range []string{"a", "b", "c"} {
		err = errors.Join(err, c.Link(t.Context(), strings.Repeat(name, 64), filepath.Join(dir, name), func(path string) error { return os.WriteFile(path, []byte("12345"), 0o600) }))
	}
	if err := errors.Join(err, os.Remove(filepath.Join(dir, "b")), os.Remove(filepath.Join(dir, "c"))); err != nil {
		t.Fatal(err)
	}
	for _, tt := range []struct{ room, files int }{{15, 3}, {14, 2}, {0, 1}} {
		err := c.Evict(time.Time{}, int64(tt.room))
		if left, _ := os.ReadDir(c.dir); err != nil || len(left) != tt.files {
			t.Errorf("with room for %d bytes it has %v: %v", tt.room, left, err)
		}
	}
}
