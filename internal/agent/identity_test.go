package agent

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/ostler-fleet/ostler/internal/link"
)

func FuzzIdentity(f *testing.F) {
	f.Add([]byte(`{"name": "n1", "slots": 2, "devices": "gpu=0", "run_as": "nobody", "addresses": ["a:1"], "ca": "c", "key": "k"}`), "https://b:2/")
	dir, join := f.TempDir(), link.JoinToken{Addresses: []string{"a:1"}, CA: "c"}.String()
	f.Fuzz(func(t *testing.T, text []byte, server string) {
		if err := os.WriteFile(filepath.Join(dir, identityFile), text, 0o600); err != nil {
			t.Fatal(err)
		}
		if id, err := loadIdentity(Options{Dir: dir, Join: join, Server: server}); err == nil && (len(id.Addresses) == 0 || id.Name == "") {
			t.Errorf("accepted as %+v", id)
		}
	})
}
