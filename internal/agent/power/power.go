// Package power switches a node on and off, through IPMI or a site's own command.
// No error of its making holds the password.
package power

import (
	"context"
	"errors"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A State is whether a node has power.
type State string

// The states of a node's power.
const (
	On  State = "on"
	Off State = "off"
)

const firstPause, longestPause = 100 * time.Millisecond, 2 * time.Second

// plans holds the states through which each action takes a node. A cycle is not
// left to the controller, since only seeing the node off proves that it happened.
var plans = map[string][]State{"status": nil, "on": {On}, "off": {Off}, "cycle": {Off, On}}

type controller interface {
	state(context.Context) (State, error)
	// order asks for a state once. It returns nil if the order may have been taken.
	order(context.Context, State) error
}

// Do carries out on, off, cycle or status, and returns the state in which it leaves the node.
func Do(ctx context.Context, action, node string, p fleet.Power, timeout time.Duration) (State, error) {
	plan, known := plans[action]
	if !known {
		return "", fleet.Refuse(fleet.Invalid, "%q is not a power action", action).Try("use on, off, cycle or status")
	}
	var c controller = command{node, p}
	if len(p.Command) == 0 {
		var err error
		if c, err = newBMC(p); err != nil {
			return "", err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	now, err := c.state(ctx)
	if err != nil {
		return "", err
	}
	for _, want := range plan {
		if now == want {
			continue
		}
		if err := c.order(ctx, want); err != nil {
			return "", err
		}
		if reached, last := await(ctx, c, want); !reached {
			return "", unconfirmed(ctx, node, want, timeout, last)
		}
		now = want
	}
	return now, nil
}

// await polls through errors, since a controller may fall silent while the power changes.
// It returns that of the last poll that ran its course.
func await(ctx context.Context, c controller, want State) (reached bool, last error) {
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		now, err := c.state(ctx)
		if err == nil && now == want {
			return true, nil
		} else if ctx.Err() == nil {
			last = err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return false, last
		}
	}
}

func unconfirmed(ctx context.Context, node string, want State, timeout time.Duration, last error) error {
	when := "within " + fleet.FormatDuration(timeout)
	if errors.Is(ctx.Err(), context.Canceled) {
		when = "before this step was stopped"
	}
	if last != nil {
		when += ": " + last.Error()
	}
	return fleet.Refuse(fleet.Unavailable, "%s was told once to switch %s, and was not seen to %s", node, want, when).
		Try("it may yet do so; ask for its power status before you try again")
}
