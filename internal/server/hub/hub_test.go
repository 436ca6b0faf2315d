package hub

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/server/auth"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
)

func TestNegotiate(t *testing.T) {
	for _, tt := range []struct {
		name    string
		hello   link.Hello
		refused bool
	}{
		{"a new agent", link.Hello{Version: link.Version}, false},
		{"a newer agent", link.Hello{Version: link.Version + 1}, false},
		{"too old an agent", link.Hello{Version: link.OldestVersion - 1}, true},
	} {
		if got, err := negotiate(tt.hello); (err != nil) != tt.refused || err == nil && got != link.Version {
			t.Errorf("%s: version %d, %v", tt.name, got, err)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func parse(text string) *x509.Certificate {
	block, _ := pem.Decode([]byte(text))
	return must(x509.ParseCertificate(block.Bytes))
}

func TestAnAgeingCertificateIsRenewed(t *testing.T) {
	log, longAgo := slog.New(slog.DiscardHandler), time.Now().AddDate(0, -7, 0)
	db := storetest.Open(t, storetest.SQLite(t))
	writer := must(control.Open(db, nil, log))
	var running sync.WaitGroup
	running.Go(func() { _ = writer.Run(t.Context()) })
	t.Cleanup(running.Wait)

	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	var authority *auth.Authority
	var old *x509.Certificate
	if err := writer.Do(t.Context(), func(tx *control.Tx) error {
		authority = must(auth.LoadAuthority(tx.SQL, longAgo))
		agent := must(tx.Enrol("n1", link.Fingerprint(must(x509.MarshalPKIXPublicKey(key.Public()))), ""))
		old = parse(must(authority.AgentCertificate(agent, key.Public(), longAgo)))
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	h := New(t.Context(), db, writer, authority, nil, log)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _ = h.Serve(w, r) }))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{*must(authority.ServerCertificate(nil, time.Now()))}, ClientAuth: tls.VerifyClientCertIfGiven, ClientCAs: authority.Pool()}
	server.StartTLS()
	defer server.Close()

	config := link.Pinned(authority.Fingerprint())
	config.Certificates = []tls.Certificate{{Certificate: [][]byte{old.Raw}, PrivateKey: key}}
	conn := must(link.Dial(t.Context(), server.Listener.Addr().String(), config))
	defer conn.Shutdown()
	conn.Send(link.FromAgent{Hello: &link.Hello{Version: link.Version}})
	must(conn.Receive(time.Minute))
	renewed := parse(must(conn.Receive(time.Minute)).Certificate)
	if !auth.RenewAt(renewed).After(time.Now()) || renewed.Subject.CommonName != old.Subject.CommonName || !key.PublicKey.Equal(renewed.PublicKey) {
		t.Errorf("renewed as %s until %s", renewed.Subject, renewed.NotAfter)
	}
}
