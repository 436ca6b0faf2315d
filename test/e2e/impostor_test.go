package e2e

import (
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ostler-fleet/ostler/test/rig"
)

// impostor serves at a stopped server's address, and counts the requests that bring it a token.
func impostor(t *testing.T, address string, start func(*httptest.Server)) *atomic.Int64 {
	t.Helper()
	requests := new(atomic.Int64)
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	server := &httptest.Server{Listener: listener, Config: &http.Server{
		ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "" {
				requests.Add(1)
			}
			_, _ = w.Write([]byte("[]"))
		}),
	}}
	start(server)
	t.Cleanup(server.Close)
	return requests
}

func TestTheHomesTokenGoesOnlyToItsServer(t *testing.T) {
	t.Parallel()
	starts := map[string]func(*httptest.Server){"plain HTTP": (*httptest.Server).Start, "another certificate": (*httptest.Server).StartTLS}
	for name, start := range starts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := rig.New(t)
			server := s.Server("")
			profile := s.Profile()
			exported := s.With(strings.Fields(strings.ReplaceAll(s.OK("env"), "export ", ""))...)
			exported.OK("node", "list")
			s.With("OSTLER_URL="+profile.URL, "OSTLER_TOKEN="+profile.Token).OK("node", "list")
			if link := s.OK("web"); !strings.HasPrefix(link, profile.URL+"/sign-in") || !strings.HasPrefix(link, "http:") {
				t.Errorf("a browser is sent to %s", link)
			}
			server.Stop()
			s.OK("env")

			requests := impostor(t, strings.TrimPrefix(profile.URL, "http://"), start)
			const refusal = "another program has its port"
			for _, command := range []string{"node list", "run true", "web", "env", "backup site.backup"} {
				s.Refused(refusal, strings.Fields(command)...)
			}
			exported.Refused(refusal, "node", "list")
			s.Run("doctor")
			if n := requests.Load(); n > 0 {
				t.Errorf("the other program was sent the token %d times", n)
			}
		})
	}
}
