// Package health runs the site's health check on a node, and tells the server how it went.
//
// A broken node fails runs as fast as it is given them, and each failure asks
// for a check. So checks run one at a time with their starts spaced out, and
// all the requests that arrive meanwhile are served by one more.
package health

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/ostler-fleet/ostler/internal/link"
)

const (
	// spacing is the least time from the start of one check to the start of the next.
	spacing = time.Second
	// killWait is how long a check that has been killed is given to go.
	killWait = 2 * time.Second
)

// A Link takes results to the server.
type Link interface{ Send(link.FromAgent) }

// A Checker checks one node. It outlives links, so a link that flaps does not hurry it.
type Checker struct {
	execute func(context.Context, link.HealthCheck) link.Health
	due     chan struct{}

	mu    sync.Mutex
	check link.HealthCheck
	link  Link
}

// New returns a node's checker, which does nothing until it is given a command.
func New(node string) *Checker {
	env := environment(node)
	return &Checker{
		execute: func(ctx context.Context, check link.HealthCheck) link.Health { return execute(ctx, check, env) },
		due:     make(chan struct{}, 1),
	}
}

// Apply takes in orders that came on a link, which gets the results from now
// on. A check is due if the orders ask for one, change it, or are the link's first.
func (c *Checker) Apply(o link.Orders, from Link) {
	c.mu.Lock()
	defer c.mu.Unlock()
	due := o.Check || from != c.link
	c.link = from
	if s := o.Settings; s != nil {
		due = due || !slices.Equal(s.Health.Command, c.check.Command) || s.Health.Interval != c.check.Interval
		c.check = s.Health
	}
	if due {
		select {
		case c.due <- struct{}{}:
		default:
		}
	}
}

// Run runs checks as they fall due, until ctx ends.
func (c *Checker) Run(ctx context.Context) {
	var scheduled <-chan time.Time
	for ctx.Err() == nil {
		select {
		case <-c.due:
		case <-scheduled:
		case <-ctx.Done():
			return
		}
		check := c.begin()
		if len(check.Command) == 0 {
			scheduled = nil
			continue
		}
		spaced := time.After(spacing)
		c.runOnce(ctx, check)
		// The jitter keeps a fleet from trying a shared service all at once.
		scheduled = time.After(check.Interval - rand.N(check.Interval/10+1))
		select {
		case <-spaced:
		case <-ctx.Done():
		}
	}
}

// begin returns the check to run, which serves every request so far.
func (c *Checker) begin() link.HealthCheck {
	c.mu.Lock()
	defer c.mu.Unlock()
	select {
	case <-c.due:
	default:
	}
	return c.check
}

// runOnce runs a check and reports its result. One that hangs on a dead disk
// may outlast SIGKILL. It is reported all the same, and no other joins it there.
func (c *Checker) runOnce(ctx context.Context, check link.HealthCheck) {
	limited, cancel := context.WithTimeout(ctx, check.Timeout)
	defer cancel()
	ended := make(chan link.Health, 1)
	go func() { ended <- c.execute(limited, check) }()

	select {
	case result := <-ended:
		c.report(ctx, check, result)
		return
	case <-limited.Done():
	}
	select {
	case result := <-ended:
		c.report(ctx, check, result)
		return
	case <-time.After(killWait):
	}
	c.report(ctx, check, link.Health{Reason: timedOut(check) + ", and cannot be killed"})
	select {
	case <-ended:
	case <-ctx.Done():
	}
}

// report sends a result, unless the agent cut the check short or the site has withdrawn its command.
func (c *Checker) report(ctx context.Context, check link.HealthCheck, result link.Health) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if ctx.Err() == nil && slices.Equal(check.Command, c.check.Command) {
		c.link.Send(link.FromAgent{Health: &result})
	}
}
