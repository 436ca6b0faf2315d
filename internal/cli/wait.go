package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// A patience is how long a command waits, as --timeout gives it. Zero is for ever.
type patience time.Duration

func timeoutFlag(cmd *cobra.Command, usage string) *patience {
	p := new(patience)
	cmd.Flags().Var(p, "timeout", usage)
	return p
}

// waitFlags adds --wait, and a --timeout for that, to a command that otherwise does not wait.
func waitFlags(cmd *cobra.Command, wait *bool, usage string) *patience {
	cmd.Flags().BoolVar(wait, "wait", false, usage)
	p := timeoutFlag(cmd, "with --wait: give up after this long")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if *p > 0 && !*wait {
			return usagef(cmd, "--timeout is how long to wait, so it needs --wait")
		}
		return nil
	}
	return p
}

func (p *patience) Type() string { return "duration" }

func (p *patience) String() string {
	if *p == 0 {
		return ""
	}
	return fleet.FormatDuration(time.Duration(*p))
}

func (p *patience) Set(text string) error {
	if d, err := time.ParseDuration(text); err == nil && d < 0 {
		text = "0" // scripts say for ever that way too
	}
	d, err := fleet.ParseDuration(text)
	*p = patience(d)
	return err
}

var errRanOut = errors.New("the time to wait has run out")

// bound returns the context to wait in.
func (p *patience) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	if *p == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, time.Duration(*p), errRanOut)
}

// ranOut reports whether it was the timeout that ended a wait, and not an interrupt.
func ranOut(waiting context.Context) bool { return errors.Is(context.Cause(waiting), errRanOut) }

// teller returns a notef for a loop that waits, which does not say again what it has just said.
func (a *app) teller() func(format string, args ...any) {
	told := ""
	return func(format string, args ...any) {
		if text := fmt.Sprintf(format, args...); text != told {
			told = text
			a.notef("%s", text)
		}
	}
}
