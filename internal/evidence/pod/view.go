package pod

import (
	"cmp"
	"slices"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/podcheck"
)

func (o podObject) view(events []fleet.PodEvent) podcheck.Pod {
	s := o.Status
	p := podcheck.Pod{Phase: s.Phase, Reason: s.Reason, Message: s.Message, Node: o.Spec.NodeName, Created: o.Metadata.Created.at, Events: events}
	for _, c := range s.Conditions {
		p.Transitioned = latest(p.Transitioned, c.Transitioned)
		if c.Type == "PodScheduled" && c.Reason == "Unschedulable" {
			p.Unschedulable = c.Message
		}
	}
	for _, c := range s.Containers {
		p.Containers = append(p.Containers, c.view(false))
	}
	for _, c := range s.InitContainers {
		sidecar := slices.Contains(o.Spec.InitContainers, containerSpec{Name: c.Name, RestartPolicy: "Always"})
		p.Containers = append(p.Containers, c.view(!sidecar))
	}
	return p
}

func (c containerStatus) view(isInit bool) podcheck.Container {
	v := podcheck.Container{Name: c.Name, Init: isInit}
	switch {
	case c.State.Terminated != nil:
		v.State = podcheck.Terminated
	case c.State.Running != nil:
		v.State = podcheck.Running
	case c.State.Waiting != nil:
		v.State = podcheck.Waiting
	}
	if d := cmp.Or(c.State.Terminated, c.State.Running, c.State.Waiting); d != nil {
		v.Reason, v.Message, v.ExitCode, v.Started, v.Finished = d.Reason, d.Message, d.ExitCode, d.Started.at, d.Finished.at
	}
	if d := cmp.Or(c.LastState.Terminated, c.LastState.Running); d != nil {
		v.RanBefore, v.StartedBefore = true, d.Started.at
	}
	return v
}
