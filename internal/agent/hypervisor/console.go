package hypervisor

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/ostler-fleet/ostler/internal/link"
)

// Read returns a stretch of a guest's console log. If the guest has printed nothing new, it waits up to read.Wait.
// An offset below 0 asks for as much of the end as one answer holds.
func (h *Host) Read(ctx context.Context, read link.Read) link.Output {
	if !nameSyntax().MatchString(read.Run) {
		return link.Output{ID: read.ID, Done: true, Gone: true}
	}
	ctx, cancel := context.WithTimeout(ctx, read.Wait)
	defer cancel()
	for {
		out, err := readConsole(filepath.Join(h.guests, read.Run), read.Offset)
		if out.ID = read.ID; err != nil {
			out.Error = err.Error()
		}
		if err != nil || out.Gone || len(out.Pieces) > 0 {
			return out
		}
		select {
		case <-time.After(glance):
		case <-ctx.Done():
			return out
		case <-h.ctx.Done():
			return out
		}
	}
}

func readConsole(dir string, offset int64) (link.Output, error) {
	f, err := os.Open(filepath.Join(dir, ConsoleFile))
	if errors.Is(err, fs.ErrNotExist) {
		_, err := os.Stat(dir)
		return link.Output{Done: err != nil, Gone: err != nil}, nil
	} else if err != nil {
		return link.Output{}, err
	}
	defer f.Close()
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return link.Output{}, err
	}
	switch {
	case offset < 0:
		offset = max(size-link.MaxOutputBytes, 0)
	case offset > size: // the log has been rotated, or the guest has moved
		offset = 0
	}
	data := make([]byte, min(size-offset, link.MaxOutputBytes))
	if _, err := f.ReadAt(data, offset); err != nil || len(data) == 0 {
		return link.Output{Next: offset}, err
	}
	return link.Output{Pieces: []link.Piece{{Data: data}}, Next: offset + int64(len(data))}, nil
}
