// Package pod turns what `kubectl get pods,events` prints into evidence.
package pod

import (
	"cmp"
	"slices"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A Pod is what is known of one pod.
type Pod struct {
	Name   string // as "namespace/name"
	Failed bool   // its phase is Failed
	// Stuck is set when it has not ended, but shows a fault that keeps it from
	// running. Evidence.Message then says which.
	Stuck    bool
	Evidence fleet.Evidence
}

func (o podObject) pod(events []fleet.PodEvent) Pod {
	s := o.Status
	p := Pod{
		Name:     o.Metadata.fullName(),
		Failed:   s.Phase == "Failed",
		Evidence: fleet.Evidence{Reason: s.Reason, Message: s.Message, Events: events},
	}
	if e, stuck := s.stuck(events); stuck {
		p.Stuck, p.Evidence = true, e
		return p
	}
	for _, c := range s.allContainers() {
		if end := c.State.Terminated; end != nil {
			p.Evidence.Containers = append(p.Evidence.Containers, c.ended(end))
		}
	}
	return p
}

// allContainers has the order of the lines of the pod error message.
func (s podStatus) allContainers() []containerStatus {
	return slices.Concat(s.Containers, s.InitContainers)
}

func (c containerStatus) ended(end *stateDetail) fleet.Container {
	return fleet.Container{Name: c.Name, ExitCode: end.ExitCode, Reason: end.Reason, Message: end.Message}
}

func (m metadata) fullName() string { return cmp.Or(m.Namespace, "default") + "/" + m.Name }

// identity ties events to their pod. A name is used again by later pods, so it
// serves only where someone has trimmed the uids away.
func (m metadata) identity() string { return cmp.Or(m.UID, m.fullName()) }
