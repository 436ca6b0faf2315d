package pod

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// stuck returns the evidence against a pod that has not ended, if it shows a
// fault. It judges one moment, so a fault that is about to clear counts too.
func (s podStatus) stuck(events []fleet.PodEvent) (e fleet.Evidence, ok bool) {
	if s.Phase == "Failed" || s.Phase == "Succeeded" {
		return e, false
	}
	var lines []string
	for _, c := range s.allContainers() {
		if end, looping := c.crashLoop(); looping {
			e.Containers = append(e.Containers, c.ended(end))
			lines = append(lines, sentence(end.Message, "Container %s keeps failing, last with exit code %d because %s", c.Name, end.ExitCode, end.Reason))
		} else if wait := c.State.Waiting; wait != nil && !slices.Contains(ordinaryWaits, wait.Reason) {
			lines = append(lines, sentence(wait.Message, "Container %s is waiting because %s", c.Name, wait.Reason))
		}
	}
	if len(lines) == 0 && s.Phase == "Pending" {
		if why, ok := s.notStarted(events); ok {
			lines = append(lines, why)
		}
	}
	e.Message, e.Events = strings.Join(lines, "\n"), events
	return e, len(lines) > 0
}

// ordinaryWaits are the reasons that every container has on its way to running.
var ordinaryWaits = []string{"", "ContainerCreating", "PodInitializing"}

// crashLoop returns the last failure of a container that keeps being restarted.
// Such a container is seen now terminated, and now waiting.
func (c containerStatus) crashLoop() (end *stateDetail, ok bool) {
	switch {
	case c.State.Terminated != nil && c.Restarts > 0:
		end = c.State.Terminated
	case c.State.Waiting != nil && c.State.Waiting.Reason == "CrashLoopBackOff":
		end = c.LastState.Terminated
	}
	return end, end != nil && end.ExitCode != 0
}

// notStarted says what holds up a pending pod whose containers show no fault.
func (s podStatus) notStarted(events []fleet.PodEvent) (why string, ok bool) {
	for _, c := range s.Conditions {
		if c.Type == "PodScheduled" && c.Reason == "Unschedulable" {
			return sentence(c.Message, "Pod cannot be scheduled"), true
		}
	}
	if slices.ContainsFunc(s.allContainers(), func(c containerStatus) bool { return c.State.Running != nil }) {
		return "", false // an init container is at work, so any warning is behind it
	}
	// A missing volume or a sandbox that cannot be made shows only in events.
	for _, event := range slices.Backward(events) {
		if event.Type == "Warning" && event.Reason != "FailedScheduling" {
			return sentence(event.Message, "Pod has not started because %s", event.Reason), true
		}
	}
	return "", false
}

// sentence formats a statement, followed by Kubernetes' own words if there are any.
func sentence(detail, format string, args ...any) string {
	s := fmt.Sprintf(format, args...)
	if detail = strings.TrimSpace(detail); detail != "" {
		s += ": " + detail
	}
	return s
}
