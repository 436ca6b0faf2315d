package e2e

import (
	"cmp"
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/server/auth"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
	"github.com/ostler-fleet/ostler/test/rig"
)

// A real server stops before it gets this far, so one is played here, with the site's own CA.
func TestAnAgentRefusesADeposedLeader(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	s.Server("").Stop()
	server := s.Server("")
	s.Agent("n1", 1).Stop()
	server.Stop()
	var authority *auth.Authority
	if err := storetest.Open(t, cmp.Or(s.DB, s.Path("home/ostler.db"))).Read(t.Context(), func(r store.Reader) (err error) { authority, err = auth.ReadAuthority(r); return err }); err != nil {
		t.Fatal(err)
	}
	deposed := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn := must(link.Accept(t.Context(), w, r))
		defer conn.Shutdown()
		var stamp fleet.Stamp
		for message, err := conn.Receive(time.Minute); err == nil; message, err = conn.Receive(time.Minute) {
			if message.Hello != nil {
				stamp = message.Hello.Seen
				stamp.Term--
				conn.Send(link.FromServer{Welcome: &link.Welcome{Version: link.Version, Heartbeat: time.Minute}})
			} else if message.Report != nil {
				keepers := message.Report.Keepers
				conn.Send(link.FromServer{Orders: &link.Orders{Stamp: stamp, Settings: &link.Settings{}, Start: []link.Assignment{
					{Run: store.NewID(), Keeper: keepers[slices.IndexFunc(keepers, func(k link.Keeper) bool { return k.Current })].ID, Launch: fleet.Launch{Command: []string{"touch", s.Path("ran")}}},
				}}})
			}
		}
	}))
	deposed.TLS = &tls.Config{Certificates: []tls.Certificate{*must(authority.ServerCertificate(nil, time.Now()))}}
	deposed.StartTLS()
	defer deposed.Close()

	agent := s.StartAgent("n1", 0, "--server", deposed.Listener.Addr().String())
	rig.Eventually(t, "the agent says why", func() bool { return strings.Contains(agent.Stderr(), "has been deposed") })
	agent.Stop()
	if _, err := os.Stat(s.Path("ran")); err == nil || agent.Stdout() != "" {
		t.Errorf("it obeyed: %s", agent.Stdout())
	}
}
