package api

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A Handler is the API, for the network and for the server's other ways in.
type Handler struct{ *handler }

// ClientOf returns a client that acts as a token, and whose requests never leave the process.
func (h Handler) ClientOf(token fleet.Token) *client.Client {
	return client.NewWithTransport("http://localhost", inward{h.handler, token})
}

// Explain turns any error into one that a user may be shown.
func (h Handler) Explain(ctx context.Context, err error) *api.Error { return h.explain(ctx, err) }

// Refuse answers a request with an error.
func (h Handler) Refuse(w http.ResponseWriter, r *http.Request, err error) {
	writeError(w, h.explain(r.Context(), err))
}

// HasToken reports whether a request shows one of the site's tokens.
func (h Handler) HasToken(r *http.Request) bool {
	_, err := h.Identify(r)
	return err == nil
}

type inward struct {
	api   http.Handler
	token fleet.Token
}

// tokenKey holds, in the context of a request from within the process, the token that it acts as.
type tokenKey struct{}

func (t inward) RoundTrip(r *http.Request) (*http.Response, error) {
	w := &recorder{header: make(http.Header), status: http.StatusOK}
	t.api.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), tokenKey{}, t.token)))
	return &http.Response{StatusCode: w.status, Header: w.header, Body: io.NopCloser(&w.Buffer), Request: r}, nil
}

type recorder struct {
	bytes.Buffer
	header http.Header
	status int
}

func (r *recorder) Header() http.Header    { return r.header }
func (r *recorder) WriteHeader(status int) { r.status = status }
