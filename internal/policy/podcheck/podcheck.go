// Package podcheck decides when a pod that has not started is given up, and
// which failed pods go back to the queue. These are Armada's pendingPodChecks
// and failedPodChecks, with its order of evaluation and its boundaries.
//
// Decisions read no clock: a verdict to wait says when to ask again.
package podcheck

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// An Action is what becomes of a pod that has not started.
type Action string

// The actions, weakest first.
const (
	Wait  Action = "Wait"
	Retry Action = "Retry" // its run goes back to the queue
	Fail  Action = "Fail"
)

// Checks are a site's pod checks, compiled. They are safe for concurrent use.
type Checks struct {
	forUpdates, forNode, forInit time.Duration
	events, waits                []pendingCheck

	failedEvents, failedStatuses []failedCheck
	failedContainers             []containerCheck
}

// New compiles the checks, or returns all that is wrong with them.
func New(config fleet.PodChecks) (*Checks, []fleet.Problem) {
	var b builder
	pending, failed := config.Pending, config.Failed
	c := &Checks{forUpdates: pending.DeadlineForUpdates, forNode: pending.DeadlineForNodeAssignment, forInit: pending.DeadlineForInitContainers}

	b.at = "pendingPodChecks"
	b.duration("deadlineForUpdates", c.forUpdates)
	b.duration("deadlineForNodeAssignment", c.forNode)
	b.duration("deadlineForInitContainers", c.forInit)
	for i, e := range pending.Events {
		b.at = fmt.Sprintf("pendingPodChecks.events[%d]", i)
		c.events = append(c.events, pendingCheck{
			name: cmp.Or(e.Name, unnamed(i)), pattern: b.pattern("regexp", e.Regexp), inverse: e.Inverse,
			eventType: b.eventType(e.Type), grace: b.duration("gracePeriod", e.GracePeriod), action: b.action(e.Action),
		})
	}
	for i, s := range pending.ContainerStatuses {
		b.at = fmt.Sprintf("pendingPodChecks.containerStatuses[%d]", i)
		b.oneOf("state", s.State, string(Waiting))
		c.waits = append(c.waits, pendingCheck{
			name: cmp.Or(s.Name, unnamed(i)), pattern: b.pattern("reasonRegexp", s.ReasonRegexp), inverse: s.Inverse,
			grace: b.duration("gracePeriod", s.GracePeriod), action: b.action(s.Action),
		})
	}

	for i, e := range failed.Events {
		b.at = fmt.Sprintf("failedPodChecks.events[%d]", i)
		c.failedEvents = append(c.failedEvents, failedCheck{name: b.at, pattern: b.pattern("regexp", e.Regexp), reason: e.Reason, eventType: b.eventType(e.Type)})
	}
	for i, s := range failed.PodStatuses {
		b.at = fmt.Sprintf("failedPodChecks.podStatuses[%d]", i)
		c.failedStatuses = append(c.failedStatuses, failedCheck{name: b.at, pattern: b.pattern("regexp", s.Regexp), reason: s.Reason})
	}
	for i, s := range failed.ContainerStatuses {
		b.at = fmt.Sprintf("failedPodChecks.containerStatuses[%d]", i)
		c.failedContainers = append(c.failedContainers, containerCheck{
			name: b.at, container: b.pattern("containerNameRegexp", s.ContainerNameRegexp), message: b.pattern("messageRegexp", s.MessageRegexp),
		})
	}

	if len(b.problems) > 0 {
		return nil, b.problems
	}
	return c, nil
}

func unnamed(index int) string { return fmt.Sprintf("check-%d", index) }

// A builder gathers the problems of the check that it is at.
type builder struct {
	at       string
	problems []fleet.Problem
}

func (b *builder) refuse(key, cause, remedy string) {
	field := b.at + "." + key
	b.problems = append(b.problems, fleet.Problem{Field: field, Cause: field + " " + cause, Remedy: remedy})
}

func (b *builder) pattern(key, text string) *regexp.Regexp {
	pattern, err := regexp.Compile(text)
	if err != nil {
		b.refuse(key, fmt.Sprintf("is not a regular expression: %.200s", strings.TrimPrefix(err.Error(), "error parsing regexp: ")),
			`write it in Go's RE2 syntax, with \ before a character that is meant as it stands`)
	}
	return pattern
}

func (b *builder) duration(key string, d time.Duration) time.Duration {
	if d < 0 {
		b.refuse(key, "is negative", "write a duration such as 0s, 90s or 5m")
	}
	return d
}

func (b *builder) oneOf(key, value string, allowed ...string) string {
	choice := strings.Join(allowed, " or ")
	remedy := fmt.Sprintf("write %s: %s", key, choice)
	for _, a := range allowed {
		if a == value {
			return value
		} else if strings.EqualFold(a, value) {
			remedy = fmt.Sprintf("did you mean %q?", a)
		}
	}
	if value == "" {
		b.refuse(key, "is missing", remedy)
	} else {
		b.refuse(key, fmt.Sprintf("must be %s, not %.80q", choice, value), remedy)
	}
	return value
}

func (b *builder) eventType(value string) string { return b.oneOf("type", value, "Warning", "Normal") }

func (b *builder) action(value string) Action {
	return Action(b.oneOf("action", value, string(Fail), string(Retry)))
}

// matched is a message's account of one match.
func matched(check, what string) string { return fmt.Sprintf("Matched check: %q\n%s", check, what) }

// sentence is a statement, followed by Kubernetes' own words if there are any.
func sentence(statement, detail string) string {
	if detail = strings.TrimSpace(detail); detail != "" {
		return statement + ": " + detail
	}
	return statement
}
