package store

import (
	"testing"

	"github.com/ostler-fleet/ostler/internal/backup"
)

func TestADigestTellsEveryDifferenceButOrder(t *testing.T) {
	digest := func(name string, rows ...[]any) []Digest {
		digests, _ := digestsOf(func(table func(backup.Table) error, row func([]any) error) error {
			_ = table(backup.Table{Name: name, Columns: []string{"a", "b"}})
			for _, values := range rows {
				_ = row(values)
			}
			return nil
		})
		return digests
	}
	first, second := []any{"x", int64(1)}, []any{"", nil}
	original := digest("t", first, second)
	if differs := difference(original, digest("t", second, first)); differs != "" {
		t.Errorf("in another order, %s", differs)
	}
	for name, copied := range map[string][]Digest{
		"a lost row":        digest("t", first),
		"a doubled row":     digest("t", first, first),
		"swapped values":    digest("t", []any{"x", nil}, []any{"", int64(1)}),
		"text for a number": digest("t", []any{"x", "1"}, second),
		"bytes for text":    digest("t", []any{[]byte("x"), int64(1)}, second),
		"null for nothing":  digest("t", first, []any{nil, nil}),
		"another table":     digest("u", first, second),
		"a further table":   append(digest("u"), original...),
	} {
		if difference(original, copied) == "" {
			t.Errorf("%s goes unnoticed", name)
		}
	}
}
