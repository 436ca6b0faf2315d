package hypervisor

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestOnlyImagesThatNoGuestHasHadForLongAreEvicted(t *testing.T) {
	dir, sum := t.TempDir(), strings.Repeat("a", 64)
	c, err := openCache(filepath.Join(dir, "images"))
	if err != nil {
		t.Fatal(err)
	}
	name := filepath.Join(dir, ImageFile(sum))
	keptAfter := func(what error, cutoff time.Duration) bool {
		if err := errors.Join(what, c.evict(time.Now().Add(cutoff))); err != nil {
			t.Fatal(err)
		}
		_, err := os.Stat(filepath.Join(c.dir, sum))
		return err == nil
	}
	if !keptAfter(c.link(t.Context(), sum, name, func(draft string) error { return os.WriteFile(draft, nil, 0o600) }), time.Hour) {
		t.Error("an image in use was evicted")
	}
	if !keptAfter(os.Remove(name), -time.Hour) {
		t.Error("an image that was just in use was evicted")
	}
	if keptAfter(nil, time.Hour) {
		t.Error("an image that has long been unused was kept")
	}
}
