package gate

import (
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ostler-fleet/ostler/internal/link"
)

func TestALaneFillsAndOthersPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := &Gate{Limits: Limits{Active: 1, Queued: 1, Open: 3, Patience: time.Second, Turn: time.Minute}}
		enter := func(party string, want error, after time.Duration) *Pass {
			t.Helper()
			began := time.Now()
			pass, err := g.Enter(t.Context(), party)
			if !errors.Is(err, want) || time.Since(began) != after {
				t.Errorf("%s got %v after %s, want %v after %s", party, err, time.Since(began), want, after)
			}
			return pass
		}
		first := enter("flood", nil, 0)
		go enter("flood", ErrBusy, time.Second)
		synctest.Wait()
		enter("flood", ErrBusy, 0) // the queue is full
		enter("other", nil, 0).Leave()

		time.Sleep(time.Minute) // the first has been moved aside
		second := enter("flood", nil, 0)
		second.StepAside()
		third := enter("flood", nil, 0)
		third.StepAside()
		enter("flood", ErrBusy, 0) // too many are open
		began := time.Now()
		second.Resume(t.Context())
		if third.Resume(t.Context()); time.Since(began) != time.Minute {
			t.Errorf("two that resumed had one turn between them for %s", time.Since(began))
		}
		for _, pass := range []*Pass{first, second, third} {
			pass.Leave()
		}
		if len(g.lanes) > 0 {
			t.Errorf("lanes are left: %v", g.lanes)
		}
	})
}

func TestAnAgentCanTellThatItsHandshakeWasPutOff(t *testing.T) {
	server := httptest.NewUnstartedServer(nil)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return nil, ErrBusy }}
	server.StartTLS()
	defer server.Close()
	if _, err := link.Dial(t.Context(), server.Listener.Addr().String(), link.Pinned("")); !errors.Is(err, link.ErrBusy) {
		t.Errorf("Dial() = %v", err)
	}
}

func TestAUsersTokensShareALane(t *testing.T) {
	q := NewRequests()
	lanes := func(token, user string) (names []string) {
		r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
		r.Header.Set("Authorization", token)
		ctx, leave, err := q.Admit(t.Context(), r)
		if err != nil {
			t.Fatal(err)
		}
		defer leave()
		Identify(ctx, user)
		for name := range q.gate.lanes {
			names = append(names, name)
		}
		return names
	}
	for _, step := range [][3]string{{"a", "ann", "192.0.2.1"}, {"a", "ann", "user ann"}, {"b", "ann", "192.0.2.1"}, {"b", "ann", "user ann"}, {"wrong", "", "192.0.2.1"}, {"wrong", "", "192.0.2.1"}} {
		if got := lanes(step[0], step[1]); len(got) != 1 || got[0] != step[2] {
			t.Errorf("token %s took %q, want %q", step[0], got, step[2])
		}
	}
}
