package health

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/ostler-fleet/ostler/internal/agent/output"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

// A shell's exit codes for a command that it could not start. They count as a
// broken check, so that a slip in a script's path does not hold the whole fleet.
const exitCannotExecute, exitNotFound = 126, 127

const (
	tailSize = 4 << 10 // bytes of output that are kept
	lineSize = 200     // characters of its last line that are reported
	// pipeWait bounds the wait for the output of a process that has left the check's group.
	pipeWait = killWait / 4
)

// environment passes on only what programs need, since the agent's own may hold a token.
func environment(node string) []string {
	env := []string{"OSTLER_NODE=" + node}
	for _, name := range []string{"PATH", "HOME", "USER", "LANG", "TZ"} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// execute runs a check until it exits or ctx ends, and leaves nothing of its process group.
func execute(ctx context.Context, check link.HealthCheck, env []string) link.Health {
	// The signal for a parent's death follows the thread that forked.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	printed := output.Tail{Size: tailSize}
	cmd := exec.CommandContext(ctx, check.Command[0], check.Command[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = "/", env, &printed, &printed
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	killGroup := func() error { return unix.Kill(-cmd.Process.Pid, unix.SIGKILL) }
	cmd.Cancel, cmd.WaitDelay = killGroup, pipeWait

	if err := cmd.Start(); ctx.Err() != nil && err != nil {
		return link.Health{Reason: timedOut(check)}
	} else if err != nil {
		return link.Health{Broken: true, Reason: fmt.Sprintf("%.*s", lineSize, err)}
	}
	// Until it is reaped, its id cannot come to name another group.
	awaitExit(cmd.Process.Pid)
	late := ctx.Err() != nil
	_ = killGroup()
	if err := cmd.Wait(); cmd.ProcessState == nil {
		return link.Health{Broken: true, Reason: err.Error()}
	}

	switch state, code := cmd.ProcessState, cmd.ProcessState.ExitCode(); {
	case state.Success():
		return link.Health{Passed: true}
	case late:
		return link.Health{Reason: withLastLine(&printed, timedOut(check))}
	default:
		return link.Health{Broken: code == exitCannotExecute || code == exitNotFound, Reason: withLastLine(&printed, state.String())}
	}
}

// awaitExit waits for a child to exit, and does not reap it.
func awaitExit(pid int) {
	for {
		if err := unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil); !errors.Is(err, unix.EINTR) {
			return
		}
	}
}

func timedOut(check link.HealthCheck) string {
	return "timed out after " + fleet.FormatDuration(check.Timeout)
}

// withLastLine returns how a check ended, followed by its last line that is not blank.
func withLastLine(printed *output.Tail, ending string) string {
	text := strings.TrimSpace(strings.ToValidUTF8(printed.String(), "\uFFFD"))
	if text == "" {
		return ending
	}
	return fmt.Sprintf("%s: %.*s", ending, lineSize, strings.TrimSpace(text[strings.LastIndexAny(text, "\r\n")+1:]))
}
