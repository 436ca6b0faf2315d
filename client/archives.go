package client

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/ostler-fleet/ostler/api"
)

// Archive returns what a run left in its archive folder, as a gzipped tar.
func (c *Client) Archive(ctx context.Context, run string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.url+api.Prefix+"/runs"+segment(run)+"/archive", nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+c.token)
	resp, err := c.http.Do(req)
	var body []byte
	if err == nil {
		defer resp.Body.Close()
		body, err = io.ReadAll(resp.Body)
	}
	refusal := &api.Error{}
	switch {
	case err != nil:
		return nil, &UnreachableError{URL: c.url, Err: err}
	case resp.StatusCode == http.StatusOK:
		return body, nil
	case json.Unmarshal(body, refusal) == nil && refusal.Code != "":
		return nil, refusal
	}
	return nil, &api.Error{Status: resp.StatusCode, Code: "internal",
		Message: fmt.Sprintf("%s answered %q, and not as ostler does", c.url, resp.Status), Remedy: "check OSTLER_URL, and any proxy on the way"}
}
