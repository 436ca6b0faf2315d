package client

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"net/http"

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
		if _, err = archive.Seek(0, io.SeekStart); err == nil {
			err = c.exchange(ctx, http.MethodPost, "/inputs", http.Header{"Content-Type": {"application/gzip"}}, io.NopCloser(archive), &stored)
		}
	}
	if err == nil && stored.Checksum != sum {
		err = errors.New("the input that the server has stored is not the one that was sent")
	}
	return sum, err
}

// Files writes what a run has kept, as a gzipped tar.
func (c *Client) Files(ctx context.Context, run string, w io.Writer) error {
	return c.download(ctx, "/runs"+segment(run)+"/files", w)
}
