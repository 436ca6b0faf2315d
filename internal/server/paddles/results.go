package paddles

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// newTransport bounds the waits, since teuthology's client sets no timeouts.
func newTransport() http.RoundTripper {
	const connect = 10 * time.Second
	return &http.Transport{
		DialContext: (&net.Dialer{Timeout: connect}).DialContext, TLSHandshakeTimeout: connect,
		ResponseHeaderTimeout: 2 * time.Minute, IdleConnTimeout: time.Minute,
	}
}

// results returns the URL of the lab's own paddles, or "".
func (s *server) results() (string, error) {
	return view(s, func(state *control.State) (string, error) {
		return strings.TrimRight(state.Site().Paddles.Results, "/"), nil
	})
}

// other answers the routes that are not ours. Those of nodes are never passed on, or there would be two lock servers.
func (s *server) other(c call) (any, error) {
	results, err := s.results()
	switch section, _, _ := strings.Cut(strings.TrimPrefix(c.URL.Path, prefix+"/"), "/"); {
	case err != nil:
		return nil, err
	case section != "runs" && section != "jobs":
		return nil, fleet.Refuse(fleet.NotFound, "there is no route for %s %.200s", c.Method, c.URL.Path).Try("see docs/paddles.md")
	case results == "":
		return nil, fleet.Refuse(fleet.NotFound, "ostler keeps of runs and jobs only what bears on nodes").Try("set paddles.results to the paddles that keeps the rest")
	}
	return s.passOn(c, results)
}

// passOn sends a call to the lab's paddles. The request is built afresh, so no header that holds a token can go with it.
func (s *server) passOn(c call, results string) (any, error) {
	path := strings.TrimPrefix(c.URL.Path, prefix)
	if slices.Contains(strings.Split(path, "/"), "..") {
		return nil, invalid("the path leads out of its route").Try("leave out the ..")
	}
	target := results + (&url.URL{Path: path, RawQuery: c.URL.RawQuery}).String()
	request, err := http.NewRequestWithContext(c.Context(), c.Method, target, bytes.NewReader(c.body))
	if err != nil {
		return nil, invalid("the request cannot be passed on: %v", err).Try("check its path")
	}
	if len(c.body) > 0 {
		request.Header.Set("Content-Type", "application/json")
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply, err := s.upstream.RoundTrip(request)
		if err != nil {
			s.refuse(w, r, fleet.Refuse(fleet.Unavailable, "the lab's paddles does not answer: %v", err).Try("try again, or check paddles.results"))
			return
		}
		defer reply.Body.Close()
		if rest, inside := strings.CutPrefix(reply.Header.Get("Location"), results+"/"); inside {
			w.Header().Set("Location", prefix+"/"+rest)
		}
		w.Header().Set("Content-Type", reply.Header.Get("Content-Type"))
		w.Header().Set("Content-Security-Policy", "sandbox") // its pages come from the dashboard's origin
		w.WriteHeader(reply.StatusCode)
		_, _ = io.Copy(w, reply.Body) // the status has gone, and a body that is cut short will not parse
	}), nil
}
