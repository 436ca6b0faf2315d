package backup

import (
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"hash"
	"io"
)

// A Writer streams a backup. Until it is closed, what it has written is refused as cut short.
type Writer struct {
	out   io.Writer
	sum   hash.Hash
	zip   *gzip.Writer
	lines *json.Encoder
}

// NewWriter begins a backup.
func NewWriter(out io.Writer, h Header) (*Writer, error) {
	w := &Writer{out: out, sum: sha256.New()}
	summed := io.MultiWriter(out, w.sum)
	if _, err := fmt.Fprintf(summed, "%s%d\n", magic, Version); err != nil {
		return nil, err
	}
	w.zip, _ = gzip.NewWriterLevel(summed, gzip.BestSpeed) // the level is valid
	w.lines = json.NewEncoder(w.zip)
	return w, w.lines.Encode(h)
}

// Table begins a table.
func (w *Writer) Table(t Table) error { return w.lines.Encode(t) }

// Row adds a row to the latest table.
func (w *Writer) Row(values []any) (err error) {
	row := make([]any, len(values))
	for i, value := range values {
		if row[i], err = encode(value); err != nil {
			return err
		}
	}
	return w.lines.Encode(row)
}

// Close declares the backup whole.
func (w *Writer) Close() error {
	if err := w.zip.Close(); err != nil {
		return err
	}
	_, err := fmt.Fprintf(w.out, "%s%x\n", sumMark, w.sum.Sum(nil))
	return err
}
