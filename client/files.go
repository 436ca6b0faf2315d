package client

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/ostler-fleet/ostler/api"
)

// FileLimits returns the site's limits on an input, and on what a run keeps.
func (c *Client) FileLimits(ctx context.Context) (api.FileLimits, error) {
	return get[api.FileLimits](ctx, c, "/file-limits", nil)
}

// SendInput sends a gzipped tar, unless the server has it already, and returns what a job's Input names it by.
func (c *Client) SendInput(ctx context.Context, archive io.ReadSeeker) (string, error) {
	hash := sha256.New()
	if _, err := io.Copy(hash, archive); err != nil {
		return "", err
	}
	sum := hex.EncodeToString(hash.Sum(nil))
	stored, err := get[api.File](ctx, c, "/inputs/"+sum, nil)
	if refusal := (*api.Error)(nil); errors.As(err, &refusal) && refusal.Status == http.StatusNotFound {
		err = c.retry(ctx, func() error {
			body := &lentReader{from: archive}
			defer body.takeBack()
			if _, err := archive.Seek(0, io.SeekStart); err != nil {
				return err
			}
			return c.exchange(ctx, http.MethodPost, "/inputs", http.Header{"Content-Type": {"application/gzip"}}, body, &stored)
		}, func(error) bool { return false })
	}
	if err == nil && stored.Checksum != sum {
		err = errors.New("the input that the server has stored is not the one that was sent")
	}
	return sum, err
}

// A lentReader can be taken back from net/http, which may still be reading a request's body after its reply has come.
type lentReader struct {
	mu   sync.Mutex
	from io.Reader
}

func (r *lentReader) Read(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.from == nil {
		return 0, io.ErrClosedPipe
	}
	return r.from.Read(p)
}

func (r *lentReader) takeBack() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.from = nil
}

// Files writes what a run has kept, as a gzipped tar.
func (c *Client) Files(ctx context.Context, run string, w io.Writer) error {
	return c.download(ctx, "/runs"+segment(run)+"/files", w)
}

// Leftovers writes the files that a run has left on its node, as a gzipped tar.
// Those that its job asked for are among them only if the server does not have them all.
func (c *Client) Leftovers(ctx context.Context, run string, w io.Writer) error {
	return c.download(ctx, "/runs"+segment(run)+"/leftovers", w)
}
