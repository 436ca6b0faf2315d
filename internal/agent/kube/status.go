package kube

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"time"

	core "k8s.io/api/core/v1"

	"github.com/ostler-fleet/ostler/internal/evidence/pod"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// read gives a pod to the reader that explain uses, so that both say the same of it.
func read(p *core.Pod, events []fleet.PodEvent) pod.Pod {
	text, _ := json.Marshal(p) // it came as JSON
	parsed, _ := pod.Parse(text, events)
	return parsed
}

func ended(p *core.Pod) bool {
	return p.Status.Phase == core.PodSucceeded || p.Status.Phase == core.PodFailed
}

func statuses(p *core.Pod) []core.ContainerStatus {
	return slices.Concat(p.Status.ContainerStatuses, p.Status.InitContainerStatuses)
}

// startOf returns when the first of some containers started, or zero if none has.
func startOf(containers []core.ContainerStatus) (first time.Time) {
	for _, c := range containers {
		var at time.Time
		if s := c.State.Running; s != nil {
			at = s.StartedAt.Time
		} else if s := c.State.Terminated; s != nil && s.StartedAt.Unix() > 0 { // one that could not be started may say 1970
			at = s.StartedAt.Time
		}
		if first.IsZero() || !at.IsZero() && at.Before(first) {
			first = at
		}
	}
	return first
}

// allStarted reports whether each of a pod's regular containers has. Some may run while another cannot.
func allStarted(p *core.Pod) bool {
	all := p.Status.ContainerStatuses
	return len(all) > 0 && !slices.ContainsFunc(all, func(c core.ContainerStatus) bool { return startOf([]core.ContainerStatus{c}).IsZero() })
}

// windingDown reports whether a pod's regular containers have all succeeded for good, so that its sidecars are being stopped.
func windingDown(p *core.Pod) bool {
	all := p.Status.ContainerStatuses
	return p.Spec.RestartPolicy != core.RestartPolicyAlways && len(all) > 0 &&
		!slices.ContainsFunc(all, func(c core.ContainerStatus) bool {
			return c.State.Terminated == nil || c.State.Terminated.ExitCode != 0
		})
}

// finishOf returns when a pod's last container finished, or zero if none has.
func finishOf(p *core.Pod) (last time.Time) {
	for _, c := range statuses(p) {
		if s := c.State.Terminated; s != nil && s.FinishedAt.After(last) {
			last = s.FinishedAt.Time
		}
	}
	return last
}

// endedByItself reports whether a pod had ended before anybody asked for its deletion.
func endedByItself(p *core.Pod) bool {
	if !ended(p) || p.DeletionTimestamp == nil {
		return ended(p)
	}
	// Once a kubelet has stopped a pod it deletes it again, with no grace, which hides when that was first asked.
	const kubeletLag = 10 * time.Second
	asked, finished := p.DeletionTimestamp.Add(-cmp.Or(seconds(p.DeletionGracePeriodSeconds), kubeletLag)), finishOf(p)
	return !finished.IsZero() && finished.Before(asked)
}

// outcomeOf returns how a pod has ended.
func outcomeOf(p *core.Pod, parsed pod.Pod) fleet.Outcome {
	o := fleet.Outcome{Started: startOf(statuses(p)), Ended: finishOf(p), Failed: parsed.Failed, Evidence: parsed.Evidence}
	judgeMemory(p, &o)
	if !o.Failed { // a sidecar that is stopped at the end may well exit otherwise
		o.Evidence = fleet.Evidence{Containers: slices.DeleteFunc(o.Evidence.Containers, fleet.Container.Failed)}
	}
	return o
}

// judgeMemory fails a pod in which the kernel killed a process for want of memory, and says if that was the node's.
func judgeMemory(p *core.Pod, o *fleet.Outcome) {
	for i := range o.Evidence.Containers {
		c := &o.Evidence.Containers[i]
		at := slices.IndexFunc(p.Spec.Containers, func(spec core.Container) bool { return spec.Name == c.Name })
		if c.Reason != fleet.ReasonOOMKilled || at < 0 {
			continue
		}
		// Under cgroups v1 only a child may have been killed, and the container may have gone on to exit with 0.
		c.ExitCode = cmp.Or(c.ExitCode, fleet.ExitKilled)
		o.Failed = true
		limited := !p.Spec.Containers[at].Resources.Limits.Memory().IsZero() || p.Spec.Resources != nil && !p.Spec.Resources.Limits.Memory().IsZero()
		if !limited {
			o.Evidence.Reason = cmp.Or(o.Evidence.Reason, fleet.ReasonNodeOutOfMemory)
		}
	}
}

// disruption returns what Kubernetes says is the cause of a pod's deletion, if it says.
func disruption(p *core.Pod) string {
	for _, c := range p.Status.Conditions {
		if c.Type == core.DisruptionTarget && c.Status == core.ConditionTrue {
			return c.Reason + ": " + c.Message
		}
	}
	return ""
}

func seconds(n *int64) time.Duration {
	if n == nil {
		return 0
	}
	return time.Duration(min(*n, math.MaxInt32)) * time.Second // so that a sum of them fits too
}
