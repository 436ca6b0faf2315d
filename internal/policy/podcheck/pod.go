package podcheck

import (
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A Pod is what the checks read of a pod and its events. A time that is not known is zero.
type Pod struct {
	Phase           string
	Reason, Message string // of its status
	Node            string // empty until it is given one
	Unschedulable   string // the scheduler's message, from the PodScheduled condition
	Created         time.Time
	Transitioned    time.Time   // the latest transition of any condition
	Containers      []Container // those that have a status, init containers last
	Events          []fleet.PodEvent
}

// A State is what a container is doing.
type State string

// The states of a container.
const (
	Waiting    State = "Waiting"
	Running    State = "Running"
	Terminated State = "Terminated"
)

// A Container is one container's status.
type Container struct {
	Name              string
	Init              bool // it must finish before the others start, so it is no sidecar
	State             State
	Reason, Message   string
	ExitCode          int
	Started, Finished time.Time
	RanBefore         bool // it has a last state, which began at StartedBefore
	StartedBefore     time.Time
}

// Unstarted reports whether the pod is in a phase that the pending checks judge.
func (p Pod) Unstarted() bool { return p.Phase == "Pending" || p.Phase == "Unknown" }

// Changed is when the pod entered its present state. Grace periods count from then.
func (p Pod) Changed() time.Time {
	changed := later(p.Created, p.Transitioned)
	for _, c := range p.Containers {
		switch c.State {
		case Running:
			changed = later(changed, c.Started)
		case Terminated:
			changed = later(changed, c.Finished)
		case Waiting:
		}
	}
	return changed
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// earlier ignores a zero time.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
