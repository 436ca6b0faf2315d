package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/policy/podcheck"
)

// logTries is how often an ended pod's log is asked for, before its outcome goes without it.
const logTries = 3

const (
	// firstRotation is about the soonest that a kubelet drops the start of a long log.
	firstRotation = 3 * time.Second
	// rolesLag is how long an API server that has just started may refuse what the roles allow.
	rolesLag = 30 * time.Second
)

// A step is one turn at a run's task, which makes its calls without the cluster's lock.
type step struct {
	*executor
	run      *run
	next     record // takes the place of the run's once it is on disk
	settings link.Settings
	checks   *podcheck.Checks
}

func (s *step) task() task { return task{podTask, s.next.Run} }

// commit writes the record, and only then lets the server hear of what has changed.
func (s *step) commit() error {
	if err := s.journal.save(&s.next); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	was := s.run.record
	switch s.run.record = s.next; {
	case was.Outcome == nil && s.next.Outcome != nil:
		s.tell(link.FromAgent{Outcomes: []fleet.Outcome{*s.next.Outcome}})
	case was.Made != s.next.Made || was.Member != s.next.Member:
		s.tell(link.FromAgent{Changed: []link.LiveRun{s.next.live()}})
	}
	s.run.log.wake()
	return nil
}

// find returns the run's pod, or nil. That an informer lacks it may only mean that it is behind.
func (s *step) find(ctx context.Context) (*core.Pod, error) {
	if pod := lookUp[core.Pod](s.next.key(), s.cache.pods...); pod != nil || s.next.Asked.IsZero() {
		return pod, nil
	}
	pod, err := s.Client.Pods(s.next.Namespace).Get(ctx, podName(s.next.Run), meta.GetOptions{})
	if err != nil {
		if apierrors.IsForbidden(err) && !s.next.Made { // to create it will say the same, and end the run
			return nil, nil
		}
		return nil, unlessGone(err)
	}
	s.remind(s.task(), time.Now().Add(longestPause)) // its labels may have been taken off, and then no informer tells of it
	return pod, nil
}

// advance takes an open run as far as it can go.
func (s *step) advance(ctx context.Context) error {
	if err := s.recall(ctx); err != nil {
		return err
	}
	pod, err := s.find(ctx)
	if err != nil {
		return err
	}
	s.mu.Lock()
	if pod != nil {
		s.run.see(pod)
	}
	v := view{pod: s.run.pod, since: s.run.since, gone: pod == nil, stopped: s.run.stopped, outdated: s.run.outdated}
	s.mu.Unlock()
	v.events = s.cache.eventsOf(s.next.key(), v.pod)
	r, now := &s.next, time.Now()
	if len(r.Launch.Secrets) > 0 {
		v = v.masked(s.run.mask.Load())
	}
	if v.pod != nil && (!r.Made || r.Member != v.pod.Spec.NodeName) {
		r.Made, r.Member = true, v.pod.Spec.NodeName
		if err := s.commit(); err != nil {
			return err
		}
	}
	if v.gone && v.pod != nil && v.pod.DeletionTimestamp == nil && !ended(v.pod) && now.Sub(v.since) < eventsLag {
		s.remind(s.task(), v.since.Add(eventsLag)) // the informer may have yet to tell how it ended
		return nil
	}
	rule := judge(r, v, s.settings.Kubernetes, s.checks, now)
	s.remind(s.task(), rule.recheck)
	if rule.outcome == nil && rule.verdict == nil {
		rule.verdict = s.deliver(pod)
	}
	if rule.outcome != nil || rule.verdict != nil {
		patience := map[bool]time.Duration{true: stopPatience, false: haulPatience}[rule.verdict != nil]
		if done, err := s.collect(pod, v.pod != nil && !startOf(v.pod.Status.ContainerStatuses).IsZero(), patience); !done || err != nil {
			return err
		}
	}
	switch {
	case rule.create:
		return s.create(ctx)
	case rule.outcome != nil:
		s.release(ctx, pod)
		return s.end(ctx, *rule.outcome, v)
	case rule.verdict != nil:
		return s.delete(ctx, rule.verdict, pod)
	}
	if pod == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	started := startOf(pod.Status.ContainerStatuses)
	switch rotates := started.Add(firstRotation); {
	case s.run.log != nil, pod.DeletionTimestamp != nil, !started.IsZero() && !now.Before(rotates): // somebody is reading, or the log may soon go
		s.follow(s.run)
	case !started.IsZero():
		s.remind(s.task(), rotates)
	}
	return nil
}

// create asks for the pod. Its name is the run's, so to ask twice makes only one.
func (s *step) create(ctx context.Context) error {
	r := &s.next
	if s.run.mask.Load() == nil { // the server's repeat of its order brings the secrets
		return nil
	}
	pod, err := manifest(r, s.id, s.settings)
	if s.run.fault != "" {
		err = errors.New(s.run.fault)
	}
	for _, secret := range s.run.secrets {
		err = cmp.Or(err, secret.Deliverable())
	}
	if !slices.Contains(s.Namespaces, r.Namespace) {
		err = fmt.Errorf("the agent's namespaces are %s, and not %s", strings.Join(s.Namespaces, ", "), r.Namespace)
	}
	if err == nil {
		r.Asked, r.Secret = cmp.Or(r.Asked, time.Now()), len(r.Launch.Secrets) > 0
		if err := s.commit(); err != nil {
			return err
		}
		if err = s.createSecret(ctx, pod); err == nil {
			_, err = s.Client.Pods(r.Namespace).Create(ctx, pod, meta.CreateOptions{})
		}
		switch {
		case err == nil, apierrors.IsAlreadyExists(err):
			r.Made = true
			s.remind(s.task(), time.Now().Add(longestPause))
			return s.commit()
		case !isRefusal(err), strings.Contains(err.Error(), "cannot create resource") && time.Since(r.Asked) < rolesLag:
			return err
		}
	}
	return s.end(ctx, *internal(fleet.JobCreationFailed, "The pod could not be created: %s", err), view{gone: true})
}

// isRefusal reports whether Kubernetes has said no, and would again.
func isRefusal(err error) bool {
	passing := strings.Contains(err.Error(), `serviceaccount "default" not found`) // a new namespace has none for a moment
	return !passing && (apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsRequestEntityTooLargeError(err))
}

func (s *step) delete(ctx context.Context, verdict *fleet.Outcome, pod *core.Pod) error {
	if r := &s.next; r.Verdict == nil {
		r.Verdict, r.Judged = verdict, time.Now()
		if err := s.commit(); err != nil {
			return err
		}
		log := s.transcriptOf(s.run)
		if !log.following() {
			_ = log.fetch(ctx, pod, mainOf(pod), false) // a stop does not wait for a log
		}
		s.mu.Lock()
		s.follow(s.run)
		s.mu.Unlock()
		s.touch(s.run)
	}
	return unlessGone(s.Client.Pods(pod.Namespace).Delete(ctx, pod.Name, meta.DeleteOptions{}))
}

// end keeps the pod's log, and gives the run its outcome.
func (s *step) end(ctx context.Context, o fleet.Outcome, v view) error {
	log := s.transcriptOf(s.run)
	if err := log.finish(ctx, v.pod, v.gone); err != nil && s.queue.NumRequeues(s.task()) < logTries {
		return err
	} else if err != nil {
		s.Log.Warn("a pod's log could not be read", "pod", s.next.key(), "error", err)
	}
	if v.pod != nil {
		o.Started = startOf(statuses(v.pod))
	}
	o.Run, o.Member, o.Ended = s.next.Run, s.next.Member, cmp.Or(o.Ended, time.Now())
	if o.Kept = s.next.Kept; s.next.Made {
		o.Pod = s.next.key()
	}
	size, tail := log.close()
	if o.OutputSize = size; o.State() == fleet.Failed {
		o.Evidence.Output = tail
	}
	s.next.Outcome, s.next.Launch = &o, fleet.Launch{Request: s.next.Launch.Request, Cargo: s.next.Launch.Cargo}
	if err := s.commit(); err != nil {
		return err
	}
	return s.deleteSecret(ctx)
}

// clear deletes an acknowledged run's pod when its time is up, and then forgets the run.
func (s *step) clear(ctx context.Context, action fleet.Action, surplus bool) error {
	pod, err := s.find(ctx)
	if err != nil {
		return err
	}
	if pod = asWork(pod, 0); pod != nil && pod.DeletionTimestamp == nil {
		recorded := s.next.Action != ""
		s.next.Action = action
		if at := expiry(&s.next, pod, s.settings.Kubernetes); !surplus && time.Now().Before(at) {
			if s.remind(s.task(), at); recorded {
				return nil
			}
			return s.commit()
		}
		err = unlessGone(s.Client.Pods(pod.Namespace).Delete(ctx, pod.Name, meta.DeleteOptions{}))
	}
	if err != nil {
		return err
	}
	s.mu.Lock()
	delete(s.runs, s.next.Run)
	s.kept = slices.DeleteFunc(s.kept, func(r *run) bool { return r == s.run })
	s.mu.Unlock()
	return s.journal.remove(s.next.Run)
}
