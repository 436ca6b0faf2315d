package client

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/ostler-fleet/ostler/api"
)

func TestOnlyTheSitesOwnServersAreSentTheToken(t *testing.T) {
	gone := httptest.NewServer(nil)
	gone.Close()
	for site, trusted := range map[string]bool{"ours": true, "another": false} {
		sent := false
		leader := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set(api.SiteHeader, site)
			w.Header().Set(api.ServersHeader, r.Host)
			sent = sent || r.Header.Get("Authorization") != ""
			_, _ = w.Write([]byte("[]"))
		}))
		c, _ := New(Profile{URL: gone.URL, Token: "secret", SiteID: "ours", Servers: []string{leader.Listener.Addr().String()}})
		_, err := c.Nodes(t.Context())
		if leader.Close(); sent != trusted || (err == nil) != trusted {
			t.Errorf("a server of %s was sent it: %v; %v", site, sent, err)
		}
	}
}

// replies answers with each refusal in turn, and then with the last for ever.
type replies []api.Error

func (r *replies) RoundTrip(*http.Request) (*http.Response, error) {
	w, next := httptest.NewRecorder(), (*r)[0]
	if len(*r) > 1 {
		*r = (*r)[1:]
	}
	w.WriteHeader(next.Status)
	err := json.NewEncoder(w).Encode(next)
	return w.Result(), err
}

func TestAWriteThatIsGivenUpSaysWhetherItIsInDoubt(t *testing.T) {
	away := api.Error{Status: http.StatusServiceUnavailable, Code: "unavailable", Remedy: "try again"}
	for _, inDoubt := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			first := away
			first.InDoubt = inDoubt
			_, err := NewWithTransport("http://localhost", &replies{first, away}).Submit(WithIdempotencyKey(t.Context(), "key-7"), api.JobSpec{})
			if refusal, _ := errors.AsType[*api.Error](err); refusal == nil || refusal.InDoubt != inDoubt || strings.HasSuffix(refusal.Remedy, "key-7") != inDoubt {
				t.Errorf("in doubt: %v; the error is %+v", inDoubt, refusal)
			}
		})
	}
}

// A swamped standby leaves its first requests unanswered, and then leads. The other server is gone.
type swamped struct{ asked atomic.Int32 }

func (s *swamped) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Host == "gone" {
		return nil, errors.New("connection refused")
	} else if s.asked.Add(1) < 3 {
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	w := httptest.NewRecorder()
	w.Header().Set(api.SiteHeader, "ours")
	_, err := w.WriteString("{}")
	return w.Result(), err
}

func TestAStandbyThatIsSlowIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := NewWithTransport("http://gone", new(swamped))
		c.roster.learn("ours", "standby:1")
		if _, err := c.Cancel(t.Context(), "job"); err != nil {
			t.Error(err)
		}
	})
}
