// Package ironic tests Ironic's API against a real server.
package ironic

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// A site is a running server, as one token sees it.
type site struct {
	*rig.Site
	t               *testing.T
	endpoint, token string
}

func start(t *testing.T, settings string) site {
	t.Parallel()
	s := rig.New(t)
	s.Server(settings)
	return at(t, s)
}

func at(t *testing.T, s *rig.Site) site {
	return site{s, t, "http://" + strings.SplitN(s.Profile().URL, "://", 2)[1] + "/baremetal", s.Token("admin", "root")}
}

func (s site) as(role, name string) site {
	s.token = s.Token(role, name)
	return s
}

func (s site) send(method, path, version, body string) (status int, reply string) {
	req, _ := http.NewRequestWithContext(s.t.Context(), method, s.endpoint+path, strings.NewReader(body))
	req.Header.Set("X-Auth-Token", s.token)
	req.Header.Set("X-OpenStack-Ironic-API-Version", version)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, err.Error()
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, string(text)
}

// want sends a request, written as "METHOD PATH BODY", whose reply must have a status and some words.
func (s site) want(status int, request string, words ...string) string {
	s.t.Helper()
	parts := strings.SplitN(request+" ", " ", 3)
	got, reply := s.send(parts[0], "/v1"+parts[1], "latest", parts[2])
	if got != status {
		s.t.Fatalf("%s: status %d, want %d: %s", request, got, status, reply)
	}
	for _, w := range words {
		if !strings.Contains(reply, w) {
			s.t.Errorf("%s: no %s in %s", request, w, reply)
		}
	}
	return reply
}

func (s site) await(path, words string) {
	s.t.Helper()
	rig.Eventually(s.t, path+" has "+words, func() bool { return strings.Contains(s.want(200, "GET "+path), words) })
}

func parse[T any](text string) (value T) {
	_ = json.Unmarshal([]byte(text), &value) // what is not JSON then differs from what is wanted
	return value
}
