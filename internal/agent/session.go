package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ostler-fleet/ostler/internal/agent/proc"
	"github.com/ostler-fleet/ostler/internal/agent/process"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

func newHello() link.Hello {
	return link.Hello{Version: link.Version, Instance: rand.Text()}
}

// serve runs one link to its end. worked reports whether the server sent orders on it.
func (a *agent) serve(ctx context.Context, conn *link.AgentConn, address string) (worked bool, err error) {
	defer conn.Shutdown()
	defer a.witness.close()
	heartbeat, err := a.greet(conn)
	if err != nil {
		return false, err
	}
	tasks, ctx := errgroup.WithContext(ctx)
	defer context.AfterFunc(ctx, conn.Close)()
	var server transport
	server.aim(address, a.identity.tlsConfig())
	round := a.courier.Begin(ctx, &server, a.backend.Apply, conn.Send)
	defer round.Wait()
	tasks.Go(func() error {
		err := a.backend.Watch(ctx, round.Send)
		if errors.Is(err, process.ErrResumed) {
			return err // A new link's report repairs all that was missed.
		} else if err != nil && ctx.Err() == nil {
			return fleet.Refuse(fleet.Unavailable, "the node cannot run work: %s", err).Try("mend that, and start the agent again")
		}
		return nil
	})
	conn.Beat(heartbeat)
	tasks.Go(func() error {
		for {
			message, err := conn.Receive(link.MissedHeartbeats * heartbeat)
			if err != nil {
				return err
			}
			if message.Servers != nil {
				a.learn(message.Servers)
			}
			if message.Orders != nil {
				if stamp, seen := message.Orders.Stamp, a.hello.Seen; stamp.Before(seen) {
					return fmt.Errorf("the server has been deposed: its orders are of term %d, and the agent has seen term %d", stamp.Term, seen.Term)
				}
				a.see(message.Orders)
				round.Apply(*message.Orders)
				if a.identity.Kubernetes.Role == "" { // a check on this machine would say nothing of a cluster
					a.health.Apply(*message.Orders, conn)
				}
				if !worked {
					worked = true
					a.connected(address)
					if a.guests != nil { // only now has the server taken the link's report
						tasks.Go(func() error { a.guests.Watch(ctx, conn.Send); return nil })
					}
				}
				if a.guests != nil {
					a.guests.Apply(message.Orders.Calls)
				}
			}
			if read := message.Read; read != nil && read.Leftovers != nil {
				tasks.Go(func() error {
					a.sendLeftovers(ctx, conn, &server, *read)
					return nil
				})
			} else if read != nil {
				tasks.Go(func() error {
					from := a.backend.Read
					if read.Console && a.guests != nil {
						from = a.guests.Read
					}
					output := round.Read(ctx, *read, from)
					output.ID = read.ID
					conn.Send(link.FromAgent{Output: &output})
					return nil
				})
			}
			if message.Certificate != "" {
				if err := a.identity.setCertificate(message.Certificate); err != nil {
					a.opts.Log.Error("the renewed certificate could not be kept", "error", err)
				}
				server.aim(address, a.identity.tlsConfig())
			}
		}
	})
	err = tasks.Wait()
	return worked, err
}

// see records orders' stamp before they are carried out. If it cannot, the keeper
// must not forget any run, or an older database could have it started again.
func (a *agent) see(orders *link.Orders) {
	a.hello.Seen = orders.Stamp
	if err := a.witness.keep(orders.Stamp); err != nil && len(orders.Ack) > 0 {
		a.opts.Log.Warn("what the agent has seen could not be recorded, so ended runs are kept until its next link", "error", err)
		orders.Ack = nil
	}
}

// greet opens the link, and returns the period of its heartbeat.
func (a *agent) greet(conn *link.AgentConn) (time.Duration, error) {
	conn.Send(link.FromAgent{Hello: new(a.hello)})
	first, err := conn.Receive(link.OpeningTimeout)
	switch welcome := first.Welcome; {
	case err != nil:
		return 0, err
	case welcome == nil:
		return 0, errors.New("the server did not answer the agent's hello")
	case welcome.Refused != "":
		return 0, fmt.Errorf("the server refused the link: %s", welcome.Refused)
	case welcome.Version < link.OldestVersion:
		return 0, fmt.Errorf("the server speaks version %d, and the agent no less than %d; upgrade the server", welcome.Version, link.OldestVersion)
	default:
		a.learn(first.Servers)
		return welcome.Heartbeat, nil
	}
}

func (a *agent) connected(address string) {
	a.opts.Log.Info("connected", "server", address)
	if !a.ready && a.opts.Ready != nil {
		a.opts.Ready(a.identity.Name, address)
	}
	if !a.ready {
		proc.ShedProgram()
	}
	a.ready = true
}
