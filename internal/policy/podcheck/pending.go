package podcheck

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A Verdict is what the pending checks make of a pod at one moment.
type Verdict struct {
	Action  Action
	Message string // a heading, then what matched; empty for Wait
	NoNode  bool   // it was given no node in time, so no node is to blame
	NoRoom  bool   // NoNode, and some node lacked only room for it
	// Recheck is, for Wait, the first moment at which the same pod with the
	// same events gets another verdict. It is zero if there is none.
	Recheck time.Time
}

// Sites' onPodError rules match these headings, so they are Armada's to the letter.
const (
	failHeading  = "Unable to start pod - encountered an unrecoverable problem.\n"
	retryHeading = "Unable to start pod.\n"
)

type pendingCheck struct {
	name      string
	pattern   *regexp.Regexp
	inverse   bool
	eventType string // empty in a check of containers
	grace     time.Duration
	action    Action
}

func firstMatch(checks []pendingCheck, eventType, text string) (pendingCheck, bool) {
	for _, c := range checks {
		if c.eventType == eventType && c.pattern.MatchString(text) != c.inverse {
			return c, true
		}
	}
	return pendingCheck{}, false
}

// A watch tells which limits have run out, and keeps the next that will.
type watch struct{ now, next time.Time }

func (w *watch) reached(limit time.Time) bool {
	if w.now.Before(limit) {
		w.next = earlier(w.next, limit)
		return false
	}
	return true
}

func (w *watch) passed(limit time.Time) bool { return w.reached(limit.Add(time.Nanosecond)) }

// Pending judges a pod whose phase is Pending or Unknown.
func (c *Checks) Pending(p Pod, now time.Time) Verdict {
	w, changed := watch{now: now}, p.Changed()

	if names, began := p.unfinishedInit(); c.forInit > 0 && len(names) > 0 && !began.IsZero() && w.passed(began.Add(c.forInit)) {
		return Verdict{Action: Fail, Message: failHeading +
			fmt.Sprintf("Init containers did not finish within %s: %s", fleet.FormatDuration(c.forInit), strings.Join(names, ", "))}
	}
	if p.Node == "" && w.passed(changed.Add(c.forNode)) {
		why := p.schedulerMessage()
		return Verdict{Action: Retry, NoNode: true, NoRoom: lacksRoom(why), Message: retryHeading +
			sentence("Pod was given no node within "+fleet.FormatDuration(c.forNode), why)}
	}
	if p.silent() {
		if w.passed(changed.Add(c.forUpdates)) {
			return Verdict{Action: Retry, Message: retryHeading + "Pod had no status or event from a node within " + fleet.FormatDuration(c.forUpdates)}
		}
		return Verdict{Action: Wait, Recheck: w.next}
	}

	var fail bool
	var found []string
	add := func(check pendingCheck, what string) {
		fail = fail || check.action == Fail
		if text := matched(check.name, what); !slices.Contains(found, text) {
			found = append(found, text)
		}
	}
	for _, e := range p.Events {
		if check, ok := firstMatch(c.events, e.Type, e.Message); ok && w.passed(changed.Add(check.grace)) {
			add(check, e.Message)
		}
	}
	for _, s := range p.Containers {
		if s.State != Waiting {
			continue
		}
		if check, ok := firstMatch(c.waits, "", s.Reason); ok && w.reached(changed.Add(check.grace)) {
			add(check, sentence(fmt.Sprintf("Container %s is waiting because %s", s.Name, s.Reason), s.Message))
		}
	}
	switch {
	case fail:
		return Verdict{Action: Fail, Message: failHeading + strings.Join(found, "\n")}
	case len(found) > 0:
		return Verdict{Action: Retry, Message: retryHeading + strings.Join(found, "\n")}
	}
	return Verdict{Action: Wait, Recheck: w.next}
}

// unfinishedInit returns the init containers that have yet to succeed, and when the first of all began.
func (p Pod) unfinishedInit() (unfinished []string, began time.Time) {
	for _, c := range p.Containers {
		if !c.Init {
			continue
		}
		began = earlier(began, earlier(c.Started, c.StartedBefore))
		if c.State != Terminated || c.ExitCode != 0 {
			unfinished = append(unfinished, c.Name)
		}
	}
	return unfinished, began
}

const failedScheduling = "FailedScheduling"

// silent reports whether only the scheduler has said anything of the pod.
func (p Pod) silent() bool {
	return len(p.Containers) == 0 && !slices.ContainsFunc(p.Events, func(e fleet.PodEvent) bool {
		return e.Reason != "Scheduled" && e.Reason != failedScheduling
	})
}

// schedulerMessage prefers the condition, which is current, to events, which may be old.
func (p Pod) schedulerMessage() string {
	if p.Unschedulable != "" {
		return p.Unschedulable
	}
	for _, e := range slices.Backward(p.Events) {
		if e.Reason == failedScheduling {
			return e.Message
		}
	}
	return ""
}

var noRoom = regexp.MustCompile(`\bInsufficient \S|\bToo many pods\b`)

// lacksRoom reads the scheduler's tally of refusals. A node is counted under
// the first filter that it fails, and room is tried after cordons, taints and
// selectors, so a node that is short of room has passed those.
func lacksRoom(message string) bool {
	tally, _, _ := strings.Cut(message, "preemption:") // what follows is about nodes with pods taken away
	return noRoom.MatchString(tally)
}
