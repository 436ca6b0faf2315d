package backup

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"testing"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// sealed returns lines as a whole backup, so that they get past its checksum.
func sealed(lines []byte) []byte {
	file := bytes.NewBufferString(magic + "1\n")
	zip, _ := gzip.NewWriterLevel(file, gzip.NoCompression)
	_, _ = zip.Write(lines)
	_ = zip.Close()
	return fmt.Appendf(file.Bytes(), "%s%x\n", sumMark, sha256.Sum256(file.Bytes()))
}

// rewritten returns what a Writer makes of all that is read from a backup.
func rewritten(file []byte) ([]byte, error) {
	r, err := open(file)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	w, err := NewWriter(&out, Header{Site: r.Site})
	if err == nil {
		err = r.Each(w.Table, w.Row)
	}
	err = errors.Join(err, w.Close())
	return out.Bytes(), err
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(`{"site": "s", "schema": 3, "taken": "2026-03-01T09:00:00Z"} {"table": "t", "columns": ["a", "b"]} [1, "x"] [null, ["AP8="]] [0.5, -1]`))
	f.Add(sealed([]byte(`{}`)))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, file := range [][]byte{data, sealed(data)} {
			first, err := rewritten(file)
			if refusal, refused := errors.AsType[*fleet.Refusal](err); err != nil && (!refused || refusal.Remedy == "") {
				t.Errorf("an error with no remedy: %v", err)
			} else if err == nil {
				if _, err := rewritten(first); err != nil {
					t.Errorf("what was read cannot be read again: %v", err)
				}
			}
		}
	})
}
