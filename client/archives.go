package client

import (
	"context"
	"net/http"
)

// Archive returns what a run left in its archive folder, as a gzipped tar.
func (c *Client) Archive(ctx context.Context, run string) ([]byte, error) {
	var data verbatim
	err := c.send(ctx, http.MethodGet, "/runs"+segment(run)+"/archive", "", nil, &data)
	return data, err
}
