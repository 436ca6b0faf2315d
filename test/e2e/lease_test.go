package e2e

import (
	"errors"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/test/rig"
)

const machines = 8

// A call is one client's request, with its answer.
type call struct {
	verb  string
	count int    // to take
	lease string // taken or released
	nodes []int  // taken, released, or marked down or up
}

// The lab as one thing at a time would leave it, with a bit for each node. The search visits millions of these.
type labState struct{ leased, down uint8 }

var labModel = porcupine.Model{
	Init: func() any { return labState{} },
	Hash: func(state any) uint64 { s := state.(labState); return uint64(s.leased)<<8 | uint64(s.down) },
	Step: func(state, input, _ any) (bool, any) {
		s, c := state.(labState), input.(call)
		var nodes uint8
		for _, i := range c.nodes {
			nodes |= 1 << i
		}
		switch c.verb {
		case "down":
			return true, labState{s.leased, s.down | nodes}
		case "up":
			return true, labState{s.leased, s.down &^ nodes}
		case "release":
			return true, labState{s.leased &^ nodes, s.down}
		}
		free := ^(s.leased | s.down)
		if nodes == 0 {
			return bits.OnesCount8(free) < c.count, s
		}
		return len(c.nodes) == c.count && bits.OnesCount8(nodes&free) == c.count, labState{s.leased | nodes, s.down}
	},
}

func TestLeasesAreLinearizable(t *testing.T) {
	const clients, calls = 16, 60
	s, server, _ := startLab(t, machines, "true", "")
	var mu sync.Mutex
	var history []porcupine.Operation
	var done atomic.Int32
	var all sync.WaitGroup
	began := time.Now()
	for id := range clients {
		c, random := s.Client(), rand.New(rand.NewPCG(uint64(id), 0))
		all.Go(func() {
			var held call
			for n := range calls {
				op := call{verb: "take", count: 1 + random.IntN(3)}
				if roll := random.IntN(10); roll < 3 {
					op = call{verb: []string{"down", "up", "up"}[roll], nodes: []int{random.IntN(machines)}}
				} else if held.lease != "" {
					op, held = call{verb: "release", lease: held.lease, nodes: held.nodes}, call{}
				}
				start := time.Since(began)
				// One key for the call, however often it is sent, so that it has one effect and a known answer.
				if !rig.Poll(func() bool { return send(t, c, fmt.Sprint(id, "/", n), &op) }) {
					t.Errorf("%+v got no answer", op)
					return
				}
				if op.verb == "take" {
					held = op
				}
				mu.Lock()
				history = append(history, porcupine.Operation{ClientId: id, Input: op, Call: int64(start), Return: int64(time.Since(began))})
				mu.Unlock()
				done.Add(1)
			}
		})
	}
	rig.Eventually(t, "the clients are in full swing", func() bool { return done.Load() > clients*calls/3 })
	server.Kill()
	s.Server("")
	all.Wait()

	granted := slices.IndexFunc(history, func(op porcupine.Operation) bool { c := op.Input.(call); return c.verb == "take" && c.nodes != nil })
	if granted < 0 || !porcupine.CheckOperations(labModel, history) {
		t.Fatalf("the history of %d calls is not linearizable", len(history))
	}
	// The checker can fail: the same nodes given out twice are caught.
	twin := history[granted]
	twin.ClientId = clients
	if porcupine.CheckOperations(labModel, []porcupine.Operation{history[granted], twin}) {
		t.Error("the checker accepts a node with two owners")
	}
}

// send makes a call, and reports whether it was answered.
func send(t *testing.T, c *client.Client, key string, op *call) bool {
	ctx := client.WithIdempotencyKey(t.Context(), key)
	var err error
	switch op.verb {
	case "take":
		var l api.Lease
		l, err = c.TakeLease(ctx, api.LeaseRequest{ResourceClass: "trial", Count: op.count})
		op.lease = l.ID
		for _, name := range l.Nodes {
			op.nodes = append(op.nodes, int(name[1]-'1'))
		}
	case "release":
		_, err = c.ReleaseLease(ctx, op.lease)
	case "down":
		_, err = c.MarkDown(ctx, fmt.Sprint("m", op.nodes[0]+1), "testing")
	default:
		_, err = c.Lift(ctx, fmt.Sprint("m", op.nodes[0]+1), api.Lift{All: true})
	}
	var refusal *api.Error
	return err == nil || errors.As(err, &refusal) && refusal.Status == http.StatusConflict
}

func TestALeasedNodeGetsNobodyElsesWork(t *testing.T) {
	s, server := startFleet(t, "", 1)
	busy := s.Submit(untilFile("go"))
	s.Refused("node1 is running jobs", "lease", "take", "node1")
	waiter := s.Start("lease", "take", "node1", "--wait", "--description", "mine")
	rig.Eventually(t, "the lease waits", func() bool { return waiter.Stderr() != "" })
	next := s.Submit("true")
	server.Kill()
	s.Server("")
	s.Write("go", "")
	if r := waiter.Wait(); r.Status != 0 || s.Ended(busy).State != api.Succeeded || s.Job(next).Waiting != "node1 is leased or about to be" {
		t.Fatalf("lease take: %+v; the next job: %+v", r, s.Job(next))
	}
	s.OK("lease", "renew", leasesOf(s)[0].ID, "--ttl", "10ms")
	if j := s.Ended(next); j.State != api.Succeeded || rig.JSON[[]api.Lease](s, "lease", "list", "--all")[0].State != "expired" {
		t.Errorf("after the lease expired: %+v", j)
	}
}
