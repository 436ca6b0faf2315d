package store

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/ostler-fleet/ostler/internal/backup"
)

// A Digest stands for all of one table. It does not depend on the order of the rows, which the databases do not share.
type Digest struct {
	Table string
	Rows  int64
	sum   [sha256.Size / 8]uint64 // of the rows' hashes
}

func digestsOf(from contents) (digests []Digest, err error) {
	var columns []string
	var text []byte
	err = from(func(t backup.Table) error {
		digests, columns = append(digests, Digest{Table: t.Name}), t.Columns
		return nil
	}, func(values []any) error {
		text = text[:0]
		for i, value := range values {
			text = appendValue(append(text, columns[i]...), value)
		}
		d, hash := &digests[len(digests)-1], sha256.Sum256(text)
		for i := range d.sum {
			d.sum[i] += binary.BigEndian.Uint64(hash[8*i:])
		}
		d.Rows++
		return nil
	})
	return digests, err
}

func appendValue(text []byte, value any) []byte {
	switch v := value.(type) {
	case string:
		return append(binary.AppendVarint(append(text, "=s"...), int64(len(v))), v...)
	case []byte:
		return append(binary.AppendVarint(append(text, "=b"...), int64(len(v))), v...)
	}
	return fmt.Appendf(text, "=%T:%[1]v;", value)
}

// difference names the first table in which a copy is not its original, or returns "".
func difference(original, copied []Digest) string {
	for _, want := range original {
		i := slices.IndexFunc(copied, func(d Digest) bool { return d.Table == want.Table })
		switch {
		case i < 0:
			return fmt.Sprintf("it lacks the table %s", want.Table)
		case copied[i].Rows != want.Rows:
			return fmt.Sprintf("its table %s has %d rows, not %d", want.Table, copied[i].Rows, want.Rows)
		case copied[i] != want:
			return fmt.Sprintf("its table %s has other values", want.Table)
		}
	}
	if len(copied) != len(original) {
		return "it has other tables too"
	}
	return ""
}
