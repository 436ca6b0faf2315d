package kube

import (
	"errors"
	"os"
	"testing"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

func FuzzJournal(f *testing.F) {
	f.Add([]byte(`{"run": "0123456789abcdef", "namespace": "n", "launch": {"command": ["x"]}, "asked": "2026-03-01T09:00:00Z", "verdict": {"run": "a"}}`))
	j := journal(f.TempDir())
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(j.path("a"), data, 0o600); err != nil {
			t.Fatal(err)
		}
		records, err := j.load()
		if _, refused := errors.AsType[*fleet.Refusal](err); refused == (len(records) == 1) {
			t.Fatalf("%d records, and %v", len(records), err)
		}
		for _, r := range records {
			r.key()
		}
	})
}
