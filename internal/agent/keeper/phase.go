package keeper

import (
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

// A phase is how far a live run has come. It only moves forward.
type phase int

const (
	preparing   phase = iota
	running           // its main process is
	lingering         // its main process has exited by itself, and left others
	terminating       // its processes get SIGTERM
	killing           // its processes get SIGKILL
	over              // it has no process, or has been given up
)

const (
	// linger lets the likes of `exec > >(tee log)` pass on the run's last words.
	linger = 250 * time.Millisecond
	// leftoverGrace bounds KillAfter for a run whose result is already known.
	leftoverGrace = 2 * time.Second
)

// lasts returns how long a run may stay in the phase, if there is a limit.
func (p phase) lasts(f fate, timeout time.Duration, s link.Settings) (time.Duration, bool) {
	switch {
	case p == running:
		return timeout, timeout > 0
	case p == lingering:
		return linger, true
	case p == terminating && (f.stopped || f.timedOut || f.unfit != ""):
		return s.KillAfter, true
	case p == terminating:
		return min(s.KillAfter, leftoverGrace), true
	default:
		return s.StuckAfter, p == killing
	}
}

// enter moves a run to a phase. The signals that go with it are sent by reap.
func (k *keeper) enter(r *run, p phase) {
	if r.timer != nil {
		r.timer.Stop()
	}
	r.phase, r.signalled = p, false
	if d, limited := p.lasts(r.fate, r.launch.Timeout, k.settings); limited {
		r.timer = time.AfterFunc(d, func() { k.locked(func() { k.expire(r, p) }) })
	}
	if p == over {
		r.pipes.Finish()
	}
}

// expire ends a phase whose time is up.
func (k *keeper) expire(r *run, p phase) {
	if k.reap(); r.phase != p {
		return
	}
	switch p {
	case running:
		if r.fate.timedOut = true; r.errand {
			k.enter(r, killing) // a check that hangs must not put off the verdict
		} else {
			k.enter(r, terminating)
		}
	case killing:
		r.fate.stuck = true
		k.enter(r, over)
	default:
		k.enter(r, p+1)
	}
	k.reap()
}

func (k *keeper) stop(ids []string) {
	k.reap() // a run that has exited already was not stopped
	for _, id := range ids {
		r := k.live[id]
		switch {
		case !k.knows(id):
			k.conclude(fleet.Outcome{Run: id, Stopped: true, Ended: time.Now()})
		case k.waiting[id] != nil:
			k.giveUp(k.waiting[id])
		case r == nil || r.errand || r.fate.exited || r.fate.unfit != "" || r.phase == over:
		default:
			r.fate.stopped = true
			if r.interrupt(); r.phase == running {
				k.enter(r, terminating)
			}
		}
	}
	k.reap()
}
