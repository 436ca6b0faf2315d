package kube

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	core "k8s.io/api/core/v1"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/policy/podcheck"
)

const (
	// eventsLag is how long the events of a pod that was refused may come after its status.
	eventsLag = time.Second
	// eventsLast is well within the hour for which Kubernetes keeps a pod's events.
	eventsLast = 30 * time.Minute
)

// A view is all that is known of a run's pod at one moment.
type view struct {
	// pod is the latest that has been seen, or the first in which it had ended by itself. It is nil if none has been.
	pod      *core.Pod
	since    time.Time // when that was
	gone     bool      // Kubernetes does not have it
	events   []fleet.PodEvent
	stopped  bool // the server has ordered the run to stop
	outdated bool // the server has since excluded further nodes
}

// A ruling is the next thing to do about an open run. It has at most one of its first three.
type ruling struct {
	create  bool
	verdict *fleet.Outcome // delete the pod, and end the run so once it has gone
	outcome *fleet.Outcome
	recheck time.Time
}

func internal(why fleet.Internal, format string, args ...any) *fleet.Outcome {
	return &fleet.Outcome{Internal: why, Evidence: fleet.Evidence{Message: fmt.Sprintf(format, args...)}}
}

// judge decides what becomes of an open run. checks may be nil.
func judge(r *record, v view, settings link.Kubernetes, checks *podcheck.Checks, now time.Time) ruling {
	stuckAfter := settings.StuckTerminatingPodExpiry
	switch {
	case r.Verdict != nil:
		return judgeDeletion(r, v, stuckAfter, now)
	case v.pod != nil && endedByItself(v.pod):
		return judgeEnd(v, checks, now)
	case v.stopped && v.gone:
		return ruling{outcome: &fleet.Outcome{Stopped: true}}
	case v.stopped:
		return ruling{verdict: &fleet.Outcome{Stopped: true}}
	case v.gone && v.pod != nil:
		deleted := internal(fleet.ExternallyDeleted, "%s", strings.TrimSuffix("Something other than ostler deleted the pod. "+disruption(v.pod), " "))
		deleted.Disrupted = disruption(v.pod) != ""
		return ruling{outcome: deleted}
	// A pod that has been and gone leaves events, so without any it is safe to ask again.
	case v.gone && (r.Made || !r.Asked.IsZero() && (len(v.events) > 0 || now.Sub(r.Asked) > eventsLast)):
		return ruling{outcome: internal(fleet.PodMissing, "The pod is no longer on the cluster, and the executor did not see it go.")}
	case v.gone:
		return ruling{create: true}
	}
	p := v.pod
	if p.DeletionTimestamp != nil { // which is the end of its grace period
		return after(p.DeletionTimestamp.Add(stuckAfter), now, internal(fleet.StuckTerminating,
			"Something other than ostler deleted the pod, and it was still there %s after its grace period%s.", fleet.FormatDuration(stuckAfter), heldBy(p)))
	}
	var overdue ruling
	if limit := p.Spec.ActiveDeadlineSeconds; limit != nil && p.Status.StartTime != nil {
		overdue = after(p.Status.StartTime.Add(seconds(limit)+seconds(p.Spec.TerminationGracePeriodSeconds)+stuckAfter), now,
			internal(fleet.ActiveDeadline, "The pod ran past its deadline of %s, and Kubernetes did not stop it.", fleet.FormatDuration(seconds(limit))))
	}
	if timeout := judgeTimeout(r, p, now); timeout != (ruling{}) {
		overdue = timeout
	}
	if overdue.outcome != nil || overdue.verdict != nil || p.Status.Phase == core.PodRunning {
		return overdue
	}
	verdict, recheck := checkPending(p, v.events, checks, now)
	unplaced := judgeUnplaced(r, v, now)
	return ruling{verdict: cmp.Or(verdict, unplaced.outcome), recheck: soonest(recheck, overdue.recheck, unplaced.recheck)}
}

func soonest(times ...time.Time) (first time.Time) {
	for _, t := range times {
		if first.IsZero() || !t.IsZero() && t.Before(first) {
			first = t
		}
	}
	return first
}

// judgeUnplaced gives up a pod that the scheduler has found no node for, sooner than the checks would.
func judgeUnplaced(r *record, v view, now time.Time) ruling {
	returned := func(why fleet.Return, message string) *fleet.Outcome {
		return &fleet.Outcome{Failed: true, Returned: why, Evidence: fleet.Evidence{Message: "Unable to start pod. " + message, Events: v.events}}
	}
	refused := func(c core.PodCondition) bool { return c.Type == core.PodScheduled && c.Status == core.ConditionFalse }
	switch p := v.pod; {
	case p.Spec.NodeName != "" || !slices.ContainsFunc(p.Status.Conditions, refused):
	case v.outdated: // a pod's exclusions cannot be changed
		return ruling{outcome: returned(fleet.Withdrawn, "It was waiting for a node when one that it could have gone to was held.")}
	case r.Launch.Pod != nil && r.Launch.Pod.Patience > 0:
		return after(r.Asked.Add(r.Launch.Pod.Patience), now, returned(fleet.NoRoom, "No other node took it in time."))
	}
	return ruling{}
}

// after rules that a run ends so once a time has come.
func after(at, now time.Time, outcome *fleet.Outcome) ruling {
	if now.Before(at) {
		return ruling{recheck: at}
	}
	return ruling{outcome: outcome}
}

func heldBy(p *core.Pod) string {
	if len(p.Finalizers) == 0 {
		return ""
	}
	return ", held by the finalizer " + strings.Join(p.Finalizers, " and ")
}

// checkPending returns the outcome of a pod that the checks give up, or else when they may.
func checkPending(p *core.Pod, events []fleet.PodEvent, checks *podcheck.Checks, now time.Time) (*fleet.Outcome, time.Time) {
	view := read(p, events).View
	if checks == nil || !view.Unstarted() {
		return nil, time.Time{}
	}
	v := checks.Pending(view, now)
	o := &fleet.Outcome{Failed: true, Evidence: fleet.Evidence{Message: v.Message, Events: events}}
	switch {
	case v.Action == podcheck.Wait:
		return nil, v.Recheck
	case v.Action == podcheck.Retry && v.NoRoom:
		o.Returned = fleet.NoRoom
	case v.Action == podcheck.Retry:
		o.Returned = fleet.Unstarted
	}
	return o, time.Time{}
}

func judgeEnd(v view, checks *podcheck.Checks, now time.Time) ruling {
	parsed := read(v.pod, v.events)
	o := outcomeOf(v.pod, parsed)
	if o.Failed && checks != nil {
		if retry, message := checks.Failed(parsed.View); retry {
			o.Returned, o.Evidence.Message = fleet.Unstarted, cmp.Or(o.Evidence.ErrorMessage(), message)
		}
	}
	if o.Failed && len(o.Evidence.Containers) == 0 {
		return after(v.since.Add(eventsLag), now, &o)
	}
	return ruling{outcome: &o}
}

// judgeDeletion follows a pod that the executor is deleting.
func judgeDeletion(r *record, v view, stuckAfter time.Duration, now time.Time) ruling {
	verdict := r.Verdict
	if verdict.Failed && v.pod != nil && allStarted(v.pod) {
		// It cannot be run again as one that has never started.
		verdict = internal(fleet.IssueHandlerError, "The pod started while it was being deleted for this: %s", verdict.Evidence.Message)
	}
	if v.gone {
		return ruling{outcome: verdict}
	}
	stuck := internal(fleet.StuckTerminating, "The pod was still there %s after the grace period of its deletion%s.", fleet.FormatDuration(stuckAfter), heldBy(v.pod))
	stuck.Evidence.Message = strings.TrimSpace(stuck.Evidence.Message + "\n" + verdict.Evidence.Message)
	if p := v.pod; p.DeletionTimestamp != nil {
		return after(p.DeletionTimestamp.Add(stuckAfter), now, stuck)
	}
	rule := after(r.Judged.Add(seconds(v.pod.Spec.TerminationGracePeriodSeconds)+stuckAfter), now, stuck)
	if rule.outcome == nil {
		rule.verdict = r.Verdict
	}
	return rule
}

// expiry returns when the pod of a run whose outcome the server has is deleted, unless there are too many.
func expiry(r *record, p *core.Pod, settings link.Kubernetes) time.Time {
	failed := p.Status.Phase == core.PodFailed || r.Outcome.JudgeFiles().State() == fleet.Failed
	ofAge := p.CreationTimestamp.Add(settings.MinimumPodAge)
	switch expired := r.Outcome.Ended.Add(settings.FailedPodExpiry); {
	case !ended(p), failed && r.Action == fleet.Delete:
		return time.Time{}
	case failed && expired.After(ofAge):
		return expired
	}
	return ofAge
}
