// Package crowd simulates agents, which speak the real protocol and run nothing.
package crowd

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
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

// maxOpening is twice what the server queues. Real agents each have a processor; with all of them at once on this one, none would finish a handshake.
const maxOpening = 2048

// A Crowd is agents of one slot each, whose runs succeed at once.
type Crowd struct {
	addresses []string
	configs   []*tls.Config
	opening   chan struct{}
	Linked    atomic.Int64 // how many have had their orders, on a link that is still open
	Links     atomic.Int64 // how many ever have
	Done      atomic.Int64 // the runs whose outcomes have been acknowledged
}

// Enrol joins a crowd to a site.
func Enrol(tb testing.TB, s *rig.Site, size int) *Crowd {
	secret := s.Token("agent", "")
	token, err := link.ParseJoinToken(secret)
	if err != nil {
		tb.Fatal(err)
	}
	c := client.NewDirect("https://"+token.Addresses[0], secret, link.Pinned(token.CA))
	defer c.Close()
	cr := &Crowd{addresses: token.Addresses, configs: make([]*tls.Config, size), opening: make(chan struct{}, maxOpening)}
	var enrolling errgroup.Group
	enrolling.SetLimit(8)
	for i := range size {
		enrolling.Go(func() error {
			key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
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

// Report is that of an idle agent.
var Report = link.Report{Facts: fleet.Facts{Slots: 1}, Boot: "boot", Keepers: []link.Keeper{{ID: "keeper", Current: true}}}

// Attend keeps every agent's link open until the test ends.
func (cr *Crowd) Attend(tb testing.TB) {
	var agents sync.WaitGroup
	tb.Cleanup(agents.Wait)
	for _, config := range cr.configs {
		agents.Go(func() {
			for backoff := (link.Backoff{}); tb.Context().Err() == nil; {
				var failure error
				for _, address := range cr.addresses {
					err := cr.serve(tb.Context(), address, config)
					if failure = errors.Join(failure, err); err == nil {
						backoff, failure = link.Backoff{}, nil
						break
					}
				}
				select {
				case <-time.After(backoff.After(failure)):
				case <-tb.Context().Done():
				}
			}
		})
	}
}

// Greet opens the first agent's link, and returns the period of its heartbeat.
func (cr *Crowd) Greet(ctx context.Context) (*link.AgentConn, time.Duration, error) {
	return greet(ctx, cr.addresses[0], cr.configs[0])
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

// serve returns nil at the end of a link that has had its orders.
func (cr *Crowd) serve(ctx context.Context, address string, config *tls.Config) error {
	cr.opening <- struct{}{}
	conn, heartbeat, err := greet(ctx, address, config)
	if <-cr.opening; err != nil {
		return err
	}
	defer conn.Shutdown()
	conn.Beat(heartbeat)
	conn.Send(link.FromAgent{Report: new(Report)})
	for worked := false; ; {
		message, err := conn.Receive(link.MissedHeartbeats * heartbeat)
		switch {
		case err != nil && worked:
			cr.Linked.Add(-1)
			return nil
		case err != nil:
			return err
		case message.Orders != nil && !worked:
			worked = true
			cr.Links.Add(1)
			cr.Linked.Add(1)
		}
		if orders := message.Orders; orders != nil {
			cr.Done.Add(int64(len(orders.Ack)))
			for _, a := range orders.Start {
				now, exit := time.Now(), []fleet.Container{{Name: fleet.MainContainer}}
				conn.Send(link.FromAgent{Outcomes: []fleet.Outcome{{Run: a.Run, Started: now, Ended: now, Evidence: fleet.Evidence{Containers: exit}}}})
			}
		}
	}
}

// Await waits until every agent has a link, and the crowd has had so many in all. It calls meanwhile as it does.
func (cr *Crowd) Await(tb testing.TB, links int64, meanwhile func()) {
	tb.Helper()
	for waited := 0; !rig.Poll(func() bool {
		meanwhile()
		return cr.Links.Load() >= links && cr.Linked.Load() == int64(len(cr.configs))
	}); waited++ {
		if waited == 3 {
			tb.Fatalf("only %d agents have links", cr.Linked.Load())
		}
	}
}
