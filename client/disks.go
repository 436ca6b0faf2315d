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

// SendFile sends one of an image's files, and returns the checksum by which AddImage names it.
func (c *Client) SendFile(ctx context.Context, from io.Reader) (string, error) {
	// The file can be read only once, so the leader is found first.
	if _, err := get[api.Health](ctx, c, leadingPath, nil); err != nil {
		return "", err
	}
	var stored api.File
	hash := sha256.New()
	if err := c.exchange(ctx, http.MethodPost, "/files", http.Header{"Content-Type": {"application/octet-stream"}}, io.TeeReader(from, hash), &stored); err != nil {
		return "", err
	}
	if stored.Checksum != hex.EncodeToString(hash.Sum(nil)) {
		return "", errors.New("the file that the server has stored is not the one that was sent")
	}
	return stored.Checksum, nil
}

// AddImage makes an image of files that have just been sent.
func (c *Client) AddImage(ctx context.Context, image api.NewImage) (api.Image, error) {
	return write[api.Image](ctx, c, http.MethodPost, "/images", image)
}

// Images lists the images, oldest first.
func (c *Client) Images(ctx context.Context) ([]api.Image, error) {
	return get[[]api.Image](ctx, c, "/images", nil)
}

// RemoveImage forgets an image. VMs that have it go on.
func (c *Client) RemoveImage(ctx context.Context, ref string) (api.Image, error) {
	return write[api.Image](ctx, c, http.MethodDelete, "/images"+segment(ref), nil)
}

// CreateVolume makes an empty volume.
func (c *Client) CreateVolume(ctx context.Context, volume api.NewVolume) (api.Volume, error) {
	return write[api.Volume](ctx, c, http.MethodPost, "/volumes", volume)
}

// Volumes lists the volumes, by name.
func (c *Client) Volumes(ctx context.Context) ([]api.Volume, error) {
	return get[[]api.Volume](ctx, c, "/volumes", nil)
}

// DeleteVolume deletes a volume that no VM has.
func (c *Client) DeleteVolume(ctx context.Context, ref string) (api.Volume, error) {
	return write[api.Volume](ctx, c, http.MethodDelete, "/volumes"+segment(ref), nil)
}
