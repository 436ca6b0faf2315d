package keeper

import (
	"cmp"
	"errors"
	"fmt"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ostler-fleet/ostler/internal/agent/cgroup"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A fate is all that happened to a run.
type fate struct {
	notStarted error
	started    time.Time
	stopped    bool // an order to stop came before the main process exited
	timedOut   bool
	exited     bool // the main process did, with status
	status     syscall.WaitStatus
	stuck      bool            // a process outlasted SIGKILL
	shortage   cgroup.Shortage // for which the kernel killed one of its processes
	message    string

	lodger bool // it was to stay up
	// unfit is the reason for which a check ended it, if one did, and why says more.
	unfit, why string
}

// outcome says what the fate amounts to.
func (f fate) outcome(timeout time.Duration) fleet.Outcome {
	o := fleet.Outcome{Started: f.started, Stopped: f.stopped}
	var bad *startError
	switch {
	case f.exited:
		o.Evidence.Containers = []fleet.Container{f.container()}
	case f.stopped:
	case errors.As(f.notStarted, &bad):
		o.Evidence.Containers = []fleet.Container{{Name: fleet.MainContainer, ExitCode: bad.code, Reason: fleet.ReasonStartError, Message: bad.Error()}}
	case f.notStarted != nil:
		o.Internal, o.Evidence.Message = fleet.JobCreationFailed, f.notStarted.Error()
	}
	if f.shortage == cgroup.NodeMemory {
		o.Evidence.Reason = fleet.ReasonNodeOutOfMemory
		o.Evidence.Message = "was killed because its node was short of memory"
	}
	if f.timedOut {
		o.Evidence.Reason = fleet.ReasonDeadlineExceeded
		o.Evidence.Message = "the run was still going at its timeout of " + fleet.FormatDuration(timeout)
	}
	if f.unfit != "" {
		o.Evidence.Reason, o.Evidence.Message = f.unfit, f.why
	} else if f.lodger && o.State() == fleet.Succeeded {
		o.Evidence.Reason, o.Evidence.Message = fleet.ReasonExited, "the instance exited with code 0, and was to stay up"
	}
	switch {
	case f.stuck && f.timedOut:
		o.Internal = fleet.ActiveDeadline
		o.Evidence.Message += ", and one of its processes outlasted SIGKILL"
	case f.stuck:
		o.Internal, o.Evidence.Message = fleet.StuckTerminating, "one of the run's processes outlasted SIGKILL"
	}
	return o
}

func (f fate) container() fleet.Container {
	c := fleet.Container{Name: fleet.MainContainer, ExitCode: f.status.ExitStatus(), Message: f.message}
	if f.shortage != cgroup.NoShortage {
		// The kill is the run's result, whatever its main process made of a child's death.
		c.ExitCode = fleet.ExitKilled
		c.Signal = unix.SignalName(unix.SIGKILL)
	} else if f.status.Signaled() {
		sig := f.status.Signal()
		c.ExitCode, c.Signal = 128+int(sig), cmp.Or(unix.SignalName(sig), fmt.Sprintf("SIG%d", sig))
	}
	switch {
	case f.shortage == cgroup.OwnLimit:
		c.Reason = fleet.ReasonOOMKilled
	case c.Failed():
		c.Reason = fleet.ReasonError
	}
	return c
}
