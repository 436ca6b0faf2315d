package link

import (
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A slowConn writes at about 400 KiB a second.
type slowConn struct{ net.Conn }

func (c slowConn) Write(p []byte) (sent int, err error) {
	for tick := time.Tick(10 * time.Millisecond); sent < len(p) && err == nil; <-tick {
		var n int
		n, err = c.Conn.Write(p[sent:min(sent+4096, len(p))])
		sent += n
	}
	return sent, err
}

func TestASlowMessageIsNotSilence(t *testing.T) {
	const patience, size = 2 * time.Second, 900 << 10
	results := make(chan error, 2)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, err := Accept(t.Context(), w, r)
		if err == nil {
			defer conn.Shutdown()
			_, err = conn.Receive(patience)
		}
		if results <- err; err == nil {
			_, err = conn.Receive(time.Millisecond)
			results <- err
		}
	}))
	defer server.Close()
	transport := &http.Transport{Dial: func(network, address string) (net.Conn, error) {
		conn, err := net.Dial(network, address)
		return slowConn{conn}, err
	}}
	ws, _, err := websocket.Dial(t.Context(), server.URL, &websocket.DialOptions{HTTPClient: &http.Client{Transport: transport}}) //nolint:bodyclose // Dial closes it
	if err != nil {
		t.Fatal(err)
	}
	conn := newConn[FromServer, FromAgent](t.Context(), ws)
	defer conn.Shutdown()
	conn.Send(FromAgent{Outcomes: []fleet.Outcome{{Archive: make([]byte, size)}}})
	if err := <-results; err != nil {
		t.Fatal(err)
	}
	if err := <-results; err == nil || !strings.Contains(err.Error(), "nothing was heard") {
		t.Errorf("silence gave %v", err)
	}
}

// The server paces agents' handshakes together, which it can only if they say what they are.
func TestALinkOffersItsProtocol(t *testing.T) {
	offered := make(chan []string, 1)
	server := httptest.NewUnstartedServer(nil)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		offered <- hello.SupportedProtos
		return nil, errors.New("too many wait")
	}}
	server.StartTLS()
	defer server.Close()
	_, err := Dial(t.Context(), server.Listener.Addr().String(), &tls.Config{})
	if got := <-offered; !slices.Contains(got, Protocol) || !errors.Is(err, ErrBusy) {
		t.Errorf("it offered %q, and took the refusal as %v", got, err)
	}
}
