// Package pod turns what `kubectl get pods,events` prints into evidence.
package pod

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/podcheck"
)

// A Pod is what is known of one pod.
type Pod struct {
	Name   string // as "namespace/name"
	Failed bool   // its phase is Failed
	// Stuck is set when it has not ended, but shows a fault that keeps it from
	// running. Evidence.Message then says which.
	Stuck    bool
	Evidence fleet.Evidence
	View     podcheck.Pod
}

// Parse reads one pod as the API server gives it. events are that pod's own, oldest first.
func Parse(podJSON []byte, events []fleet.PodEvent) (Pod, error) {
	var o podObject
	if err := json.Unmarshal(podJSON, &o); err != nil {
		return Pod{}, fmt.Errorf("read a pod: %w", err)
	}
	if err := o.check(); err != nil {
		return Pod{}, err
	}
	return o.pod(events), nil
}

var phases = []string{"Pending", "Running", "Succeeded", "Failed", "Unknown"}

func (o podObject) check() error {
	if o.Metadata.Name == "" {
		return errors.New("a pod has no name")
	}
	if phase := o.Status.Phase; phase != "" && !slices.Contains(phases, phase) {
		return fmt.Errorf("pod %s has the phase %q, which is none of %s", o.Metadata.fullName(), phase, strings.Join(phases, ", "))
	}
	return nil
}

func (o podObject) pod(events []fleet.PodEvent) Pod {
	s := o.Status
	p := Pod{
		Name:     o.Metadata.fullName(),
		Failed:   s.Phase == "Failed",
		Evidence: fleet.Evidence{Reason: s.Reason, Message: s.Message, Events: events},
		View:     o.view(events),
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
