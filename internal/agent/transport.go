package agent

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync/atomic"

	"github.com/coder/websocket"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/link"
)

// A transport is a hypervisor.Transport and a courier.Server. Each transfer has a connection of its own, so none holds up the link.
type transport struct {
	route atomic.Pointer[route]
}

// A route is a copy of what the identity knows of the way to the server.
type route struct {
	base   string
	client *http.Client
}

func (t *transport) aim(address string, config *tls.Config) {
	t.route.Store(&route{"https://" + address, &http.Client{Transport: &http.Transport{
		TLSClientConfig: config, TLSHandshakeTimeout: link.OpeningTimeout, ExpectContinueTimeout: link.OpeningTimeout,
		DisableKeepAlives: true, DisableCompression: true,
	}}})
}

func (t *transport) do(ctx context.Context, method, path string, body io.Reader) (io.ReadCloser, error) {
	to := t.route.Load()
	req, err := http.NewRequestWithContext(ctx, method, to.base+path, body)
	if err != nil {
		return nil, err
	}
	if body != nil {
		req.Header.Set("Expect", "100-continue") // so that a refusal comes before the disk is sent
	}
	resp, err := to.client.Do(req)
	if err != nil {
		return nil, unreached(err)
	}
	if resp.StatusCode != http.StatusOK {
		defer resp.Body.Close()
		return nil, refusalIn(resp)
	}
	return resp.Body, nil
}

func unreached(err error) error {
	if wrapper := (*url.Error)(nil); errors.As(err, &wrapper) {
		err = wrapper.Err
	}
	return fmt.Errorf("the connection to the server failed: %w", err)
}

func refusalIn(resp *http.Response) error {
	var refusal api.Error
	switch err := json.NewDecoder(io.LimitReader(resp.Body, 64<<10)).Decode(&refusal); {
	case err != nil || refusal.Message == "":
		return fmt.Errorf("the server answered %s", resp.Status)
	case refusal.Remedy != "":
		return fmt.Errorf("%w; %s", &refusal, refusal.Remedy) // a reply has only the one line
	}
	return &refusal
}

func (t *transport) Get(ctx context.Context, call, sum string) (io.ReadCloser, error) {
	return t.do(ctx, http.MethodGet, link.FilePath+url.PathEscape(call)+"/"+url.PathEscape(sum), nil)
}

func (t *transport) Put(ctx context.Context, call string, file io.Reader) (string, error) {
	body, err := t.do(ctx, http.MethodPut, link.FilePath+url.PathEscape(call), io.NopCloser(file))
	if err != nil {
		return "", err
	}
	defer body.Close()
	var stored link.Stored
	err = json.NewDecoder(body).Decode(&stored)
	return stored.Sum, err
}

func (t *transport) GetInput(ctx context.Context, run string) (io.ReadCloser, error) {
	return t.do(ctx, http.MethodGet, link.InputPath+url.PathEscape(run), nil)
}

func (t *transport) PutOutputs(ctx context.Context, run string, tree io.Reader) error {
	return t.putTree(ctx, link.OutputsPath+url.PathEscape(run), tree)
}

func (t *transport) putTree(ctx context.Context, path string, tree io.Reader) error {
	body, err := t.do(ctx, http.MethodPut, path, io.NopCloser(tree))
	if err != nil {
		return err
	}
	return body.Close()
}

func (t *transport) Dial(ctx context.Context, operation, stream string) (io.ReadWriteCloser, error) {
	return t.open(ctx, link.TunnelRoute(operation, stream, link.Dialling))
}

func (t *transport) Accept(ctx context.Context, operation, stream string) (io.ReadWriteCloser, error) {
	return t.open(ctx, link.TunnelRoute(operation, stream, link.Accepting))
}

func (t *transport) open(ctx context.Context, path string) (io.ReadWriteCloser, error) {
	to := t.route.Load()
	ws, resp, err := websocket.Dial(ctx, to.base+path, &websocket.DialOptions{HTTPClient: to.client}) //nolint:bodyclose // Dial closes it
	switch {
	case err == nil:
		return link.Stream(ctx, ws), nil
	case resp != nil && resp.StatusCode >= http.StatusBadRequest:
		return nil, refusalIn(resp)
	}
	return nil, unreached(err)
}
