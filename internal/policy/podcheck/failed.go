package podcheck

import (
	"fmt"
	"regexp"
	"slices"
)

type failedCheck struct {
	name      string
	pattern   *regexp.Regexp
	reason    string // empty for any
	eventType string // empty in a check of the pod's status
}

func (c failedCheck) matches(eventType, reason, message string) bool {
	return c.eventType == eventType && (c.reason == "" || c.reason == reason) && c.pattern.MatchString(message)
}

type containerCheck struct {
	name               string
	container, message *regexp.Regexp
}

// Failed reports whether a failed pod's run goes back to the queue, and what matched.
func (c *Checks) Failed(p Pod) (retry bool, message string) {
	if slices.ContainsFunc(p.Containers, Container.hasStarted) {
		return c.failedContainer(p)
	}
	for _, check := range c.failedEvents {
		for _, e := range p.Events {
			if check.matches(e.Type, e.Reason, e.Message) {
				return true, matched(check.name, e.Message)
			}
		}
	}
	for _, check := range c.failedStatuses {
		if check.matches("", p.Reason, p.Message) {
			return true, matched(check.name, p.Message)
		}
	}
	return false, ""
}

func (c Container) hasStarted() bool {
	return c.State == Running || c.State == Terminated || c.RanBefore
}

func (c *Checks) failedContainer(p Pod) (retry bool, message string) {
	for _, check := range c.failedContainers {
		for _, s := range p.Containers {
			if s.State == Terminated && s.ExitCode != 0 && check.container.MatchString(s.Name) && check.message.MatchString(s.Message) {
				return true, matched(check.name, sentence(fmt.Sprintf("Container %s failed with exit code %d because %s", s.Name, s.ExitCode, s.Reason), s.Message))
			}
		}
	}
	return false, ""
}
