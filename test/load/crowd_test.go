package load

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	cryptorand "crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/test/rig"
)

// A crowd is simulated agents, which speak the real protocol and run nothing.
type crowd struct {
	addresses []string
	configs   []*tls.Config
	linked    atomic.Int64 // how many have had their orders, on a link that is still open
	links     atomic.Int64 // how many ever have
}

func enrol(tb testing.TB, s *rig.Site, size int) *crowd {
	secret := s.Token("agent", "")
	token, err := link.ParseJoinToken(secret)
	if err != nil {
		tb.Fatal(err)
	}
	c := client.NewDirect("https://"+token.Addresses[0], secret, link.Pinned(token.CA))
	defer c.Close()
	cr := &crowd{addresses: token.Addresses, configs: make([]*tls.Config, size)}
	var enrolling errgroup.Group
	enrolling.SetLimit(8)
	for i := range size {
		enrolling.Go(func() error {
			key, _ := ecdsa.GenerateKey(elliptic.P256(), cryptorand.Reader)
			public, _ := x509.MarshalPKIXPublicKey(key.Public())
			enrolled, err := c.Enrol(tb.Context(), api.Enrolment{Name: fmt.Sprint("n", i), PublicKey: public})
			if err == nil {
				block, _ := pem.Decode([]byte(enrolled.Certificate))
				cr.configs[i] = link.Pinned(token.CA)
				cr.configs[i].Certificates = []tls.Certificate{{Certificate: [][]byte{block.Bytes}, PrivateKey: key}}
			}
			return err
		})
	}
	if err := enrolling.Wait(); err != nil {
		tb.Fatal(err)
	}
	return cr
}

var report = link.Report{Facts: fleet.Facts{Slots: 1}, Boot: "boot", Keepers: []link.Keeper{{ID: "keeper", Current: true}}}

// attend keeps every agent's link open until the test ends.
func (cr *crowd) attend(tb testing.TB) {
	var agents sync.WaitGroup
	tb.Cleanup(agents.Wait)
	for _, config := range cr.configs {
		agents.Go(func() {
			for pause := link.FirstPause; tb.Context().Err() == nil; pause = min(2*pause, link.LongestPause) {
				for _, address := range cr.addresses {
					if cr.serve(tb.Context(), address, config) {
						pause = link.FirstPause
						break
					}
				}
				select {
				case <-time.After(pause/2 + rand.N(pause/2)):
				case <-tb.Context().Done():
				}
			}
		})
	}
}

func greet(ctx context.Context, address string, config *tls.Config) (*link.AgentConn, time.Duration, error) {
	conn, err := link.Dial(ctx, address, config)
	if err != nil {
		return nil, 0, err
	}
	conn.Send(link.FromAgent{Hello: &link.Hello{Version: link.Version}})
	if first, err := conn.Receive(link.OpeningTimeout); err == nil && first.Welcome != nil && first.Welcome.Refused == "" {
		return conn, first.Welcome.Heartbeat, nil
	}
	conn.Shutdown()
	return nil, 0, errors.New("it was not welcomed")
}

func (cr *crowd) serve(ctx context.Context, address string, config *tls.Config) (worked bool) {
	conn, heartbeat, err := greet(ctx, address, config)
	if err != nil {
		return false
	}
	defer conn.Shutdown()
	go conn.Beat(heartbeat)
	conn.Send(link.FromAgent{Report: new(report)})
	for {
		message, err := conn.Receive(link.MissedHeartbeats * heartbeat)
		if err != nil {
			break
		} else if message.Orders != nil && !worked {
			worked = true
			cr.links.Add(1)
			cr.linked.Add(1)
		}
	}
	if worked {
		cr.linked.Add(-1)
	}
	return worked
}
