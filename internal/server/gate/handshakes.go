package gate

import (
	"context"
	"crypto/tls"
	"math"
	"net"
	"slices"
	"time"
)

// Pace has TLS handshakes take turns, once their hellos have come. A fleet's worth at once would keep
// every core for seconds, and so cost a new leader its lease. Those that offer the agents' protocol have one lane, and others that of their address.
func Pace(config *tls.Config, agents string) *tls.Config {
	g := &Gate{Limits: Limits{Active: 32, Queued: 1024, Open: math.MaxInt, Patience: 5 * time.Second, Turn: 250 * time.Millisecond}}
	paced := config.Clone()
	paced.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		party := agents
		if !slices.Contains(hello.SupportedProtos, agents) {
			party, _, _ = net.SplitHostPort(hello.Conn.RemoteAddr().String())
		}
		pass, err := g.Enter(hello.Context(), party)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(hello.Context(), pass.Leave) // it ends with the handshake
		return nil, nil
	}
	return paced
}
