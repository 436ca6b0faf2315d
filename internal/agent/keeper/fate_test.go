package keeper

import (
	"errors"
	"syscall"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/internal/agent/cgroup"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

func TestOutcome(t *testing.T) {
	const late = "the run was still going at its timeout of 5m"
	tests := []struct {
		name     string
		fate     fate
		state    fleet.State
		internal fleet.Internal
		message  string
	}{
		{"exit 0", fate{exited: true}, fleet.Succeeded, "", ""},
		{"exit 0 though a child ran out of memory", fate{exited: true, shortage: cgroup.OwnLimit}, fleet.Failed, "", "Container main failed with exit code 137 because OOMKilled: \n"},
		{"the node ran out of memory", fate{exited: true, shortage: cgroup.NodeMemory}, fleet.Failed, "", "was killed because its node was short of memory"},
		{"exit 0 after the timeout", fate{exited: true, timedOut: true}, fleet.Failed, "", late},
		{"exit 0 after a stop", fate{exited: true, stopped: true}, fleet.Cancelled, "", ""},
		{"out of memory", fate{exited: true, status: syscall.WaitStatus(syscall.SIGKILL), shortage: cgroup.OwnLimit}, fleet.Failed, "", "Container main failed with exit code 137 because OOMKilled: \n"},
		{"stopped while failing to start", fate{stopped: true, notStarted: errors.New("no room")}, fleet.Cancelled, "", ""},
		{"not set up", fate{notStarted: errors.New("no room")}, fleet.Failed, fleet.JobCreationFailed, "no room"},
		{"stuck after a stop", fate{stopped: true, stuck: true}, fleet.Failed, fleet.StuckTerminating, "one of the run's processes outlasted SIGKILL"},
		{"stuck after the timeout", fate{timedOut: true, stuck: true}, fleet.Failed, fleet.ActiveDeadline, late + ", and one of its processes outlasted SIGKILL"},
	}
	for _, tt := range tests {
		o := tt.fate.outcome(5 * time.Minute)
		if o.State() != tt.state || o.Internal != tt.internal || o.Evidence.ErrorMessage() != tt.message {
			t.Errorf("%s: %s, %+v", tt.name, o.State(), o)
		}
	}
}

func TestHowLongPhasesLast(t *testing.T) {
	settings := link.Settings{KillAfter: time.Minute, StuckAfter: time.Hour}
	const unlimited = -1
	for _, tt := range []struct {
		name          string
		phase         phase
		fate          fate
		timeout, want time.Duration
	}{
		{"no timeout", running, fate{}, 0, unlimited},
		{"a timeout", running, fate{}, time.Second, time.Second},
		{"stopped", terminating, fate{stopped: true, exited: true}, 0, time.Minute},
		{"timed out", terminating, fate{timedOut: true}, time.Second, time.Minute},
		{"leftovers", terminating, fate{exited: true}, 0, leftoverGrace},
		{"killed", killing, fate{}, 0, time.Hour},
		{"over", over, fate{}, time.Second, unlimited},
	} {
		got, limited := tt.phase.lasts(tt.fate, tt.timeout, settings)
		if !limited {
			got = unlimited
		}
		if got != tt.want {
			t.Errorf("%s: lasts %v, want %v", tt.name, got, tt.want)
		}
	}
}
