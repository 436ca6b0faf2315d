package power

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/ostler-fleet/ostler/internal/agent/output"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

const (
	maxPrinted = 64 << 10
	maxQuoted  = 500
)

// A command is a controller that is reached through a site's own program.
type command struct {
	node string
	fleet.Power
}

func (c command) state(ctx context.Context) (State, error) {
	printed, err := c.run(ctx, "status")
	if err != nil {
		return "", err
	}
	printed = strings.TrimSpace(printed)
	state := State(strings.ToLower(strings.TrimSpace(printed[strings.LastIndexByte(printed, '\n')+1:])))
	if state != On && state != Off {
		return "", fleet.Refuse(fleet.Invalid, "for status, the power command printed %q", c.quotable(printed)).Try("have it print on or off as its last line")
	}
	return state, nil
}

func (c command) order(ctx context.Context, want State) error {
	_, err := c.run(ctx, string(want))
	return err
}

// run returns what the program printed, which must not be passed on, as it may hold the password.
func (c command) run(ctx context.Context, action string) (string, error) {
	stdout, stderr := output.Tail{Size: maxPrinted}, output.Tail{Size: maxPrinted}
	cmd := exec.CommandContext(ctx, c.Command[0], slices.Concat(c.Command[1:], []string{action})...)
	cmd.Env, cmd.Stdout, cmd.Stderr = c.env(os.Environ()), &stdout, &stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second // a process that it left may hold its output open
	err := cmd.Run()
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return stdout.String(), nil
	}
	why := c.quotable(err.Error())
	if ctx.Err() != nil {
		why = "it was still going when its time was up"
	}
	if said := c.quotable(cmp.Or(stderr.String(), stdout.String())); said != "" {
		why += ": " + said
	}
	return "", fleet.Refuse(fleet.Unavailable, "the power command failed for %s: %s", action, why).Try("try it by hand on the runner, as the agent's user")
}

// env withholds the step's settings, and its termination log, which users read.
func (c command) env(own []string) []string {
	env := slices.DeleteFunc(own, func(pair string) bool {
		return strings.HasPrefix(pair, "OSTLER_POWER=") || strings.HasPrefix(pair, "OSTLER_TERMINATION_LOG=")
	})
	for name, value := range map[string]string{"TARGET": c.node, "BMC_ADDRESS": c.Address, "BMC_USER": c.User, "BMC_PASSWORD": c.Password} {
		if value != "" {
			env = append(env, "OSTLER_"+name+"="+value)
		}
	}
	return env
}

// quotable returns the end of a text as one line. The password goes first, since a cut could split it.
func (c command) quotable(text string) string {
	if c.Password != "" {
		// The second form is how a shell's trace shows it.
		text = strings.NewReplacer(c.Password, "[hidden]", strings.ReplaceAll(c.Password, "'", `'\''`), "[hidden]").Replace(text)
	}
	text = strings.Join(strings.Fields(text), " ")
	return strings.ToValidUTF8(text[max(len(text)-maxQuoted, 0):], "")
}
