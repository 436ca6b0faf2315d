package kube

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/lazy"
	"github.com/ostler-fleet/ostler/internal/policy/podcheck"
)

// cronRun is the end of the name that a CronJob gives a Job: its time, in minutes since 1970.
var cronRun = lazy.Regexp(`-\d{8}$`)

// workloadOf names what owns a pod. It goes by the names that controllers give, so the guard need not read them.
func workloadOf(p *core.Pod) string {
	kind, name := "Pod", cmp.Or(strings.TrimSuffix(p.GenerateName, "-"), p.Name)
	if owner := meta.GetControllerOf(p); owner != nil {
		kind, name = owner.Kind, owner.Name
	}
	if deployment, ok := strings.CutSuffix(name, "-"+p.Labels["pod-template-hash"]); ok && kind == "ReplicaSet" {
		kind, name = "Deployment", deployment
	} else if kind == "Job" && cronRun().MatchString(name) {
		kind, name = "CronJob", cronRun().ReplaceAllString(name, "")
	}
	return p.Namespace + "/" + kind + "/" + name
}

// watched reports whether a pod can tell anything of its node. One that is being deleted fails for that reason, and an executor reports on its own.
func watched(p *core.Pod) bool {
	return p.Spec.NodeName != "" && p.Labels[agentLabel] == "" && (p.DeletionTimestamp == nil || endedByItself(p))
}

// sighting has the same id whenever the same thing is seen of the same pod.
func sighting(p *core.Pod, what string, o fleet.Outcome) fleet.Sighting {
	id := sha256.Sum256([]byte(string(p.UID) + "/" + p.Name + "/" + what))
	return fleet.Sighting{ID: fmt.Sprintf("%.8x", id), Pod: keyOf(p.Namespace, p.Name), Workload: workloadOf(p), Member: p.Spec.NodeName, Outcome: o}
}

// sights returns all that a pod shows now, and when it may show more with no change to it. checks may be nil, and steadyAfter 0.
func sights(p *core.Pod, events []fleet.PodEvent, checks *podcheck.Checks, steadyAfter time.Duration, now time.Time) (all []fleet.Sighting, recheck time.Time) {
	if !watched(p) {
		return nil, recheck
	}
	add := func(what string, o fleet.Outcome) { all = append(all, sighting(p, what, o)) }
	if ended(p) {
		parsed := read(p, events)
		o := outcomeOf(p, parsed)
		o.Ended = cmp.Or(o.Ended, parsed.View.Changed())
		add("end", o)
		return all, recheck
	} else if windingDown(p) {
		return nil, recheck
	}
	for _, c := range statuses(p) {
		if end, restarts := lastCrash(c, p.Spec.RestartPolicy); end != nil {
			add(fmt.Sprint(c.Name, "/", restarts), fleet.Outcome{Started: end.StartedAt.Time, Ended: end.FinishedAt.Time, Failed: true, Evidence: fleet.Evidence{
				Containers: []fleet.Container{{Name: c.Name, ExitCode: int(end.ExitCode), Reason: end.Reason, Message: end.Message}}, Events: events,
			}})
		}
	}
	if p.Status.Phase == core.PodPending && all == nil {
		var o *fleet.Outcome
		if o, recheck = checkPending(p, events, checks, now); o != nil {
			o.Returned, o.Ended = "", now
			add("pending", *o)
		}
	}
	// A pod that is meant to stay up never succeeds, and the ledger convicts only by comparison with successes.
	if since := readySince(p); steadyAfter > 0 && !since.IsZero() && p.Spec.RestartPolicy == core.RestartPolicyAlways {
		if recheck = since.Add(steadyAfter); !now.Before(recheck) {
			add(fmt.Sprint("ready/", since.Unix()), fleet.Outcome{Started: now.Add(-steadyAfter), Ended: now})
			recheck = time.Time{}
		}
	}
	return all, recheck
}

// lastCrash returns the latest failure of a container that is restarted, with the number of restarts before it.
// It is seen first as the container's state, and then as its last state.
func lastCrash(c core.ContainerStatus, policy core.RestartPolicy) (end *core.ContainerStateTerminated, restarts int32) {
	switch end, restarts = c.LastTerminationState.Terminated, c.RestartCount; {
	case c.State.Terminated != nil && policy != core.RestartPolicyNever:
		end = c.State.Terminated
	case c.State.Waiting == nil:
		restarts--
	}
	if end == nil || end.ExitCode == 0 {
		return nil, 0
	}
	return end, restarts
}

// readySince returns since when a pod has been ready with none of its containers restarted, or zero if it is not ready.
func readySince(p *core.Pod) (since time.Time) {
	for _, c := range p.Status.Conditions {
		if c.Type == core.PodReady && c.Status == core.ConditionTrue {
			since = c.LastTransitionTime.Time
		}
	}
	for _, c := range p.Status.ContainerStatuses {
		if s := c.State.Running; s != nil && !since.IsZero() && s.StartedAt.After(since) {
			since = s.StartedAt.Time
		}
	}
	return since
}
