package faults

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/server/leader"
	"github.com/ostler-fleet/ostler/test/faults/check"
)

//go:embed work.sh
var workScript string

const (
	brokenCode = 42
	service    = "app"
	// mothballed is a machine that a person holds from the start to the end.
	mothballed = "m0"
)

// A load is the clients that keep a site busy, and the history that they make.
type load struct {
	*site
	ctx   context.Context // its end abandons the calls in hand
	abort context.CancelFunc
	seed  uint64
	users []*user

	mu      sync.Mutex
	history check.History
}

// A user is a client that does one thing over and over.
type user struct {
	*load
	*caller
	*rand.Rand
	name  string
	count int

	stop context.CancelFunc
	done chan struct{}
}

func (s *site) startLoad(seed uint64) *load {
	l := &load{site: s, seed: seed, history: check.History{Grace: grace, Lease: leader.Life, Brake: brake}}
	l.ctx, l.abort = context.WithCancel(s.t.Context())
	s.t.Cleanup(func() { l.abort(); l.finish() })

	admin := l.newUser("admin", s.token, patient)
	admin.markDown(mothballed)
	var plain api.NewToken // an admin may be given a node that is down
	must(s.t, admin.insist(l.ctx, func(ctx context.Context, c *client.Client) (err error) {
		plain, err = c.CreateToken(ctx, api.TokenRequest{Role: "user", Name: "lessee"})
		return err
	}, func(ctx context.Context, c *client.Client) error {
		_, err := c.Apply(ctx, api.Apply{Resources: []api.Resource{{Service: s.serviceSpec()}}})
		return err
	}))

	// They are stopped in this order. Those that wait for nodes come before those that bring them up.
	for i, patience := range []time.Duration{hasty, patient} {
		n := fmt.Sprint(i + 1)
		l.newUser("short"+n, s.token, patience).keep(500*time.Millisecond, (*user).shortJob)
		l.newUser("long"+n, s.token, patience).keep(500*time.Millisecond, (*user).longJob)
		l.newUser("lessee"+n, plain.Secret, patience).keep(200*time.Millisecond, func(u *user) { u.lease("lab", 1+u.IntN(2)) })
		l.newUser("vm"+n, s.token, patience).keep(400*time.Millisecond, new(tenant).step)
	}
	l.newUser("short3", s.token, stubborn).keep(time.Second, (*user).shortJob)
	l.newUser("burst", s.token, patient).keep(3*time.Second, (*user).burst)
	l.newUser("lessee3", plain.Secret, stubborn).keep(200*time.Millisecond, func(u *user) { u.lease("lab", 1) })
	l.newUser("lessee4", plain.Secret, hasty).keep(500*time.Millisecond, func(u *user) { u.lease("worker", 1) })
	l.newUser("whole", plain.Secret, hasty).keep(500*time.Millisecond, (*user).wholeJob)
	l.newUser("scaler", s.token, hasty).keep(1500*time.Millisecond, (*user).scale)
	l.newUser("lab-admin", s.token, stubborn).keep(200*time.Millisecond, func(u *user) { u.hold(lab) })
	l.newUser("fleet-admin", s.token, hasty).keep(time.Second, func(u *user) { u.hold(workers) })
	return l
}

func (s *site) serviceSpec() *api.ServiceSpec {
	role := func(name string, count int) api.RoleSpec {
		return api.RoleSpec{
			Name: name, Count: &count, Command: []string{"bash", s.path("work.sh"), name, strconv.Itoa(os.Getpid())}, Flavor: "host",
			Placement: "anywhere", Singleton: name == "singleton", Failures: &api.FailureSpec{Threshold: new(0), NodeThreshold: new(0), BackOff: "100ms"},
		}
	}
	return &api.ServiceSpec{Name: service, Roles: []api.RoleSpec{role(check.ScaledRole, 0), role("steady", 3), role("singleton", 1)}}
}

func (l *load) newUser(name, token string, patience time.Duration) *user {
	return &user{load: l, caller: l.newCaller(token, patience), Rand: rand.New(rand.NewPCG(l.seed, uint64(1+len(l.users)))), name: name}
}

// keep has the user repeat a step, with pauses of at most so long, which only set the pace.
func (u *user) keep(pace time.Duration, step func(*user)) {
	var going context.Context
	going, u.stop = context.WithCancel(u.ctx)
	u.done, u.users = make(chan struct{}), append(u.users, u)
	go func() {
		defer close(u.done)
		for ; going.Err() == nil; pause(going, u.upTo(pace)) {
			step(u)
		}
	}()
}

// finish lets each user end its step. It returns one that could not.
func (l *load) finish() (stuck string) {
	for _, u := range l.users {
		u.stop()
		if <-u.done; l.ctx.Err() != nil && stuck == "" {
			stuck = u.name
		}
	}
	return stuck
}

func (l *load) note(change func(*check.History)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.history)
}

func (u *user) upTo(d time.Duration) time.Duration { return time.Duration(u.Int64N(int64(d))) }

func (u *user) newName() string {
	u.count++
	return fmt.Sprint(u.name, "-", u.count)
}

// call makes a request that fills in the call, records that, and reports whether it was acknowledged.
func (u *user) call(call *check.Call, r request) bool {
	call.From = u.now()
	err := u.insist(u.ctx, r)
	call.To = u.now()
	if refusal := (*api.Error)(nil); errors.As(err, &refusal) {
		call.Refusal = refusal.Message
	} else if err != nil {
		return false // the run is being abandoned
	}
	u.note(func(h *check.History) { h.Calls = append(h.Calls, *call) })
	return err == nil
}

func (s *site) task(length time.Duration, code int) []string {
	return []string{"bash", s.path("work.sh"), "task", fmt.Sprintf("%.2f", length.Seconds()), strconv.Itoa(code)}
}

// submit returns the job's id, or "".
func (u *user) submit(spec api.JobSpec) string {
	spec.Name = u.newName()
	call := check.Call{Verb: check.Submit, Name: spec.Name, NoRetry: spec.Retry != nil}
	u.call(&call, func(ctx context.Context, c *client.Client) error {
		j, err := c.Submit(ctx, spec)
		call.ID = j.ID
		return err
	})
	return call.ID
}

// until reads something until it is as wanted, or is refused.
func until[T any](u *user, get func(context.Context, *client.Client) (T, error), wanted func(T) bool) (T, error) {
	for {
		value, err := read(u.ctx, u.caller, get)
		if err != nil || wanted(value) {
			return value, err
		}
		pause(u.ctx, 150*time.Millisecond)
	}
}

// awaitJob leaves it to the checker to tell of a job that has gone.
func (u *user) awaitJob(id string) {
	_, _ = until(u, func(ctx context.Context, c *client.Client) (api.Job, error) { return c.Job(ctx, id) }, func(j api.Job) bool { return j.State.Ended() })
}

func (u *user) shortJob() {
	spec := api.JobSpec{Selector: "class=worker", Command: u.task(u.upTo(200*time.Millisecond), 0)}
	switch roll := u.IntN(20); {
	case roll < 2:
		spec.Command, spec.Retry = u.task(0, brokenCode), new(false)
	case roll < 3:
		spec.Command = u.task(0, 3)
	case roll < 10:
		spec.Array, spec.Retry = new(1+u.IntN(3)), new(false)
	}
	u.submit(spec)
}

// burst has tasks so short that they are assigned ahead.
func (u *user) burst() {
	u.awaitJob(u.submit(api.JobSpec{Selector: "class=worker", Array: new(60), Command: u.task(0, 0)}))
}

// longJob has runs that span faults.
func (u *user) longJob() {
	id := u.submit(api.JobSpec{Selector: "class=host", Array: new(2), Retry: new(false), Command: u.task(u.upTo(6*time.Second), 0)})
	if id != "" && u.IntN(4) == 0 {
		pause(u.ctx, u.upTo(time.Second))
		u.call(&check.Call{Verb: check.Cancel, ID: id}, func(ctx context.Context, c *client.Client) error {
			_, err := c.Cancel(ctx, id)
			return err
		})
	}
	u.awaitJob(id)
}

// wholeJob leases and reimages a machine, and every other time finds it broken.
func (u *user) wholeJob() {
	spec := api.JobSpec{Nodes: new(1), ResourceClass: "lab", Command: u.task(u.upTo(500*time.Millisecond), 0)}
	if u.count%2 == 0 {
		spec.Command = []string{"bash", u.path("work.sh"), "condemn"}
	}
	u.awaitJob(u.submit(spec))
}

func (u *user) lease(class string, count int) {
	take := check.Call{Verb: check.Take, Name: u.newName()}
	if !u.call(&take, func(ctx context.Context, c *client.Client) error {
		l, err := c.TakeLease(ctx, api.LeaseRequest{ResourceClass: class, Count: count, Description: take.Name})
		take.ID, take.Nodes = l.ID, l.Nodes
		return err
	}) {
		return
	}
	pause(u.ctx, u.upTo(500*time.Millisecond))
	u.call(&check.Call{Verb: check.Release, ID: take.ID}, func(ctx context.Context, c *client.Client) error {
		_, err := c.ReleaseLease(ctx, take.ID)
		return err
	})
}

// hold has one of some nodes down for a while. To bring it up also lifts what automation has placed.
func (u *user) hold(nodes []string) {
	node := nodes[u.IntN(len(nodes))]
	u.markDown(node)
	pause(u.ctx, u.upTo(1500*time.Millisecond/time.Duration(len(nodes)/3)))
	look := check.Call{Verb: check.Inspect, Nodes: []string{node}}
	u.call(&look, func(ctx context.Context, c *client.Client) error {
		n, err := c.Node(ctx, node)
		for _, h := range n.Holds {
			look.Holds = append(look.Holds, h.Reason)
		}
		return err
	})
	u.bringUp(node)
}

func (u *user) markDown(node string) {
	reason := u.newName()
	u.call(&check.Call{Verb: check.Down, Name: reason, Nodes: []string{node}}, func(ctx context.Context, c *client.Client) error {
		_, err := c.MarkDown(ctx, node, reason)
		return err
	})
}

func (u *user) bringUp(node string) {
	u.call(&check.Call{Verb: check.Up, Nodes: []string{node}}, func(ctx context.Context, c *client.Client) error {
		_, err := c.Lift(ctx, node, api.Lift{All: true})
		return err
	})
}

// scale asks for a change rather than a count, so one that is lost or made twice shows in the next reply.
func (u *user) scale() {
	call := check.Call{Verb: check.Scale, By: 1}
	if u.count > u.IntN(3) {
		call.By = -1
	}
	u.call(&call, func(ctx context.Context, c *client.Client) error {
		s, err := c.Scale(ctx, service, check.ScaledRole, api.Scale{Count: call.By, Relative: true})
		call.Got = scaledCount(s)
		return err
	})
	u.count = call.Got
}

func scaledCount(s api.Service) int {
	if i := slices.IndexFunc(s.Roles, func(r api.ServiceRole) bool { return r.Name == check.ScaledRole }); i >= 0 {
		return s.Roles[i].Count
	}
	return 0
}
