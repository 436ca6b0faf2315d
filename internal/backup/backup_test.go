package backup

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

var row = []any{nil, int64(1<<63 - 1), "a\n\"é\"", []byte{0, 255}, []byte{}, 0.5}

func sample(t *testing.T) []byte {
	var file bytes.Buffer
	w, err := NewWriter(&file, Header{Site: "s"})
	if err := errors.Join(err, w.Table(Table{"t", strings.Fields("a b c d e f")}), w.Row(row), w.Close()); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func open(data []byte) (*Reader, error) { return Open("f", bytes.NewReader(data), int64(len(data))) }

func TestValuesComeBackAsTheyWere(t *testing.T) {
	r, err := open(sample(t))
	if err != nil {
		t.Fatal(err)
	}
	var got []any
	if err := r.Each(func(Table) error { return nil }, func(values []any) error { got = values; return nil }); err != nil || !cmp.Equal(got, row) {
		t.Errorf("got %#v, %v", got, err)
	}
}

func TestEveryCutAndEveryFlippedByteIsRefused(t *testing.T) {
	whole := sample(t)
	for i := range whole {
		if _, err := open(whole[:i]); err == nil || i > 0 && !strings.Contains(err.Error(), "cut short") {
			t.Errorf("cut at %d: %v", i, err)
		}
		flipped := bytes.Clone(whole)
		flipped[i] ^= 0x20
		var refusal *fleet.Refusal
		if _, err := open(flipped); !errors.As(err, &refusal) || refusal.Remedy == "" {
			t.Errorf("byte %d flipped: %v", i, err)
		}
	}
}

func TestAFailedSaveLeavesTheOlderBackup(t *testing.T) {
	whole, dir := sample(t), t.TempDir()
	path := filepath.Join(dir, "b")
	for _, sent := range [][]byte{whole, whole[:len(whole)/2]} {
		_, _, err := Save(path, func(w io.Writer) error { _, err := w.Write(sent); return err })
		kept, _ := os.ReadFile(path)
		if files, _ := os.ReadDir(dir); (err == nil) != (len(sent) == len(whole)) || !bytes.Equal(kept, whole) || len(files) != 1 {
			t.Errorf("%d bytes sent: %v, and %d kept in %v", len(sent), err, len(kept), files)
		}
	}
}
