package client

import (
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/api"
)

func TestAWriteInDoubtOutlastsARestart(t *testing.T) {
	keys := make(chan string, 2)
	var server *httptest.Server
	server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			_, _ = w.Write([]byte("[]"))
			return
		}
		keys <- r.Header.Get(api.IdempotencyKey)
		_ = server.Listener.Close()
		panic(http.ErrAbortHandler)
	}))
	defer server.Close()
	c, err := New(Profile{URL: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	restarted := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		keys <- r.Header.Get(api.IdempotencyKey)
		_, _ = w.Write([]byte(`{"id": "a"}`))
	}))
	defer restarted.Close()
	c.OnOutage = func(error) { restarted.Start(); c.roster.current = restarted.URL }

	// On a connection that has been used, net/http tries again by itself, and reports only that it cannot dial.
	if _, err := c.Nodes(t.Context()); err != nil {
		t.Fatal(err)
	}
	if j, err := c.Submit(t.Context(), api.JobSpec{}); err != nil || j.ID != "a" {
		t.Fatalf("Submit() = %+v, %v", j, err)
	}
	if first, second := <-keys, <-keys; first == "" || first != second {
		t.Errorf("the keys were %q and %q", first, second)
	}
}

func TestAWriteThatWasNeverSentFailsAtOnce(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.77:0")
	if err != nil {
		t.Fatal(err)
	}
	_ = l.Close()
	c, _ := New(Profile{URL: "http://" + l.Addr().String()})
	c.OnOutage = func(error) { t.Error("it waited") }
	_, err = c.Submit(t.Context(), api.JobSpec{})
	if unreachable := (*UnreachableError)(nil); !errors.As(err, &unreachable) || unreachable.Key != "" {
		t.Errorf("Submit() = %v", err)
	}
}

func TestBadProfiles(t *testing.T) {
	for want, p := range map[string]Profile{
		"not a server's URL":   {URL: "fleet.example:7411"},
		"in the clear":         {URL: "http://fleet.example:7411"},
		"control character":    {URL: "https://fleet.example", Token: "a\nb"},
		"cannot read the CA":   {URL: "https://fleet.example", CA: "absent.crt"},
		"holds no certificate": {URL: "https://fleet.example", CA: "-----BEGIN nothing"},
	} {
		if _, err := New(p); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("New(%+v) = %v, want %q", p, err, want)
		}
	}
}
