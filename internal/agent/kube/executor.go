package kube

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	core "k8s.io/api/core/v1"

	"github.com/ostler-fleet/ostler/internal/agent/keeper"
	"github.com/ostler-fleet/ostler/internal/agent/mask"
	"github.com/ostler-fleet/ostler/internal/agent/retention"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

// An executor runs jobs as pods. It stands for a keeper: it remembers each run, on disk, until its outcome is committed.
type executor struct {
	*Cluster
	journal journal
	output  string
	janitor *retention.Janitor

	runs map[string]*run
	kept []*run // those that have been acknowledged and may have a pod, oldest first
}

// A run is guarded by the cluster's lock. Only its own task changes its record.
type run struct {
	record
	pod      *core.Pod // as in a view
	since    time.Time
	stopped  bool
	outdated bool
	acked    fleet.Action
	surplus  bool // too many pods are kept, and this is among the oldest
	log      *transcript

	offered []fleet.SecretUse        // as the server last sent them
	secrets []fleet.SecretUse        // as the pod has them. Only its own task uses this.
	mask    atomic.Pointer[mask.Set] // nil until those are known, and till then nothing that the pod says is passed on

	fault                string // as in its assignment
	delivery, collection *haul  // only its own task uses these
}

func newExecutor(c *Cluster) (*executor, error) {
	e := &executor{Cluster: c, journal: journalIn(c.Dir), output: filepath.Join(c.Dir, "output"), runs: make(map[string]*run)}
	records, err := e.journal.load()
	if err := cmp.Or(err, os.MkdirAll(e.output, 0o700)); err != nil {
		return nil, err
	}
	for _, record := range records {
		r := &run{record: record, acked: record.Action}
		if e.runs[r.Run] = r; r.acked != "" {
			e.kept = append(e.kept, r)
		}
	}
	slices.SortFunc(e.kept, func(a, b *run) int { return a.Outcome.Ended.Compare(b.Outcome.Ended) })
	e.janitor = retention.Start(nil, e.output, func(id string) bool { return e.runs[id] != nil && e.runs[id].acked == "" }, c.Log)
	return e, nil
}

func (e *executor) close() { e.janitor.Close() }

func (e *executor) touch(r *run) { e.queue.Add(task{podTask, r.Run}) }

func (e *executor) changed(pod *core.Pod, _ change) {
	if r := e.runs[pod.Labels[runLabel]]; r != nil && r.key() == keyOf(pod.Namespace, pod.Name) {
		r.see(pod)
		e.touch(r)
	}
}

// see keeps the first sight of a pod's own end, which its deletion would otherwise hide.
func (r *run) see(pod *core.Pod) {
	if r.pod == nil || !endedByItself(r.pod) || r.Verdict != nil {
		r.pod, r.since = asWork(pod, r.Launch.Timeout), time.Now()
	}
}

func (e *executor) nudge(key string) {
	_, name, _ := strings.Cut(key, "/")
	if r := e.runs[strings.TrimPrefix(name, podName(""))]; r != nil && r.Outcome == nil {
		e.touch(r)
	}
}

func (e *executor) configured() {
	e.janitor.Configure(*e.settings)
	for _, r := range e.runs {
		e.touch(r)
	}
	e.trim()
}

func (e *executor) apply(orders link.Orders) {
	for _, ack := range orders.Ack {
		if r := e.runs[ack.Run]; r != nil && r.Outcome != nil && r.acked == "" {
			r.acked, e.kept = cmp.Or(ack.Action, fleet.Retain), append(e.kept, r)
			e.janitor.Release(ack)
			e.touch(r)
		}
	}
	for _, a := range orders.Start {
		if a.Keeper == e.id && e.runs[a.Run] == nil && keeper.ValidRun(a.Run) {
			pod := made(&a.Launch.Pod)
			e.runs[a.Run] = &run{record: record{Run: a.Run, Launch: a.Launch, Origin: a.Origin, Namespace: cmp.Or(pod.Namespace, e.Namespaces[0])}}
			e.runs[a.Run].Launch.Secrets, e.runs[a.Run].fault = withoutValues(a.Launch.Secrets), a.Fault
			e.touch(e.runs[a.Run])
		} else if r := e.runs[a.Run]; r != nil && r.Launch.Pod != nil && a.Launch.Pod != nil &&
			slices.ContainsFunc(a.Launch.Pod.Exclude, func(node string) bool { return !slices.Contains(r.Launch.Pod.Exclude, node) }) {
			r.outdated = true
			e.touch(r)
		}
		if r := e.runs[a.Run]; r != nil && r.Outcome == nil && len(a.Launch.Secrets) > 0 {
			r.offered = a.Launch.Secrets
			e.touch(r)
		}
	}
	for _, stop := range orders.Stop {
		if stop.Keeper != e.id || !keeper.ValidRun(stop.Run) {
			continue
		} else if e.runs[stop.Run] == nil {
			e.runs[stop.Run] = &run{record: record{Run: stop.Run, Namespace: e.Namespaces[0]}}
		}
		e.runs[stop.Run].stopped = true
		e.touch(e.runs[stop.Run])
	}
	e.trim()
}

// trim gives up the oldest of the pods that are kept, beyond maxTerminatedPods.
func (e *executor) trim() {
	for e.settings != nil && len(e.kept) > e.settings.Kubernetes.MaxTerminatedPods {
		e.kept[0].surplus = true
		e.touch(e.kept[0])
		e.kept = e.kept[1:]
	}
}

func (r *record) live() link.LiveRun {
	live := link.LiveRun{Run: r.Run, Request: r.Launch.Request, Origin: r.Origin, Member: r.Member}
	if r.Made {
		live.Pod = r.key()
	}
	return live
}

func (e *executor) report(k *link.Keeper) *link.ClusterNews {
	for _, r := range e.runs {
		if r.Outcome == nil {
			k.Live = append(k.Live, r.live())
		} else if r.acked == "" {
			k.Outcomes, k.Ended = append(k.Outcomes, *r.Outcome), append(k.Ended, r.live())
		}
	}
	return nil
}

func (e *executor) do(ctx context.Context, id string) error {
	e.mu.Lock()
	r, settings := e.runs[id], e.settings
	if r == nil || settings == nil { // the settings bring every run back
		e.mu.Unlock()
		return nil
	}
	s := step{executor: e, run: r, next: r.record, settings: *settings, checks: e.checks}
	acked, surplus := r.acked, r.surplus
	e.mu.Unlock()
	if s.next.Outcome == nil {
		return s.advance(ctx)
	}
	if err := s.deleteSecret(ctx); err != nil || acked == "" {
		return err
	}
	return s.clear(ctx, acked, surplus)
}
