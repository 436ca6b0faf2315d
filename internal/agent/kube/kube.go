// Package kube is the back end for a Kubernetes cluster: an executor, which runs
// jobs as pods, or a guard, which watches everybody's.
//
// It never polls. Informers and deadlines put tasks on one queue, and each task
// sets what is wanted against what the cluster has, so any of them may be
// repeated or cut short.
package kube

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"

	core "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/policy/podcheck"
)

// The labels and annotations that ostler puts on Kubernetes' objects.
const (
	agentLabel, runLabel, jobLabel, probeLabel = "ostler/agent", "ostler/run", "ostler/job", "ostler/probe"
	holdNote, reasonNote, byNote               = "ostler/hold", "ostler/reason", "ostler/by"
)

const (
	workers = 16
	// callTimeout bounds one task's calls, so that a server or a kubelet that hangs holds up only that task.
	callTimeout              = 30 * time.Second
	firstPause, longestPause = 100 * time.Millisecond, 5 * time.Second
)

// A Config says how to open a cluster.
type Config struct {
	Dir        string
	Name       string // marks its cordons, so no other site's agent may have it
	Role       fleet.ClusterRole
	Namespaces []string // of the executor's pods. Probes go to the first.
	Slots      int      // 0 for one for each of the cluster's cores
	// Inputs and Outputs are where the agent puts and finds runs' files, each named by its run.
	Inputs, Outputs string
	Client          Client
	Log             *slog.Logger
}

// A role is what differs between an executor and a guard. All but do are called with the cluster's lock.
type role interface {
	// changed passes on a pod as an informer has it, or had it last.
	changed(pod *core.Pod, how change)
	// nudge says that a pod has a new event.
	nudge(key string)
	configured()
	apply(link.Orders)
	// report adds to the report that opens a link, and returns what is to follow it.
	report(*link.Keeper) *link.ClusterNews
	do(ctx context.Context, name string) error
	read(ctx context.Context, r link.Read) link.Output
	close()
}

// A task is one thing to look at.
type task struct {
	kind taskKind
	name string
}

type taskKind string

const podTask, cordonTask, probeTask taskKind = "pod", "cordon", "probe"

// A Cluster is an agent.Backend.
type Cluster struct {
	Config
	id    string // stands for a keeper's, and lasts as long as the journal
	cache caches
	queue workqueue.TypedRateLimitingInterface[task]
	role  role

	ctx     context.Context
	stop    func()
	running sync.WaitGroup
	synced  chan struct{}

	mu       sync.Mutex
	send     func(link.FromAgent) // nil with no link
	settings *link.Settings       // nil until the server has sent them
	checks   *podcheck.Checks
	members  map[string]fleet.Member
	cordons  map[string]fleet.Cordon // nil until the server has sent them
	doubted  bool
	probes   map[string]*probe
	troubles map[task]string // that have been logged
}

// Open starts watching a cluster. It refuses only what waiting cannot mend.
func Open(ctx context.Context, config Config) (_ *Cluster, err error) {
	c := &Cluster{
		Config: config, synced: make(chan struct{}), members: make(map[string]fleet.Member), probes: make(map[string]*probe), troubles: make(map[task]string),
		queue: workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[task](firstPause, longestPause)),
	}
	c.ctx, c.stop = context.WithCancel(context.WithoutCancel(ctx))
	defer func() {
		if err != nil {
			c.stop()
			c.queue.ShutDown()
		}
	}()
	if c.id, err = journalID(c.Dir); err != nil {
		return nil, err
	}
	if err := c.checkAccess(ctx); err != nil {
		return nil, err
	}
	if c.Role == fleet.Guard {
		c.role = newGuard(c)
	} else if c.role, err = newExecutor(c); err != nil {
		return nil, err
	}
	synced := c.inform()
	c.running.Go(func() {
		if !synced() {
			return
		}
		close(c.synced)
		for range workers {
			c.running.Go(c.work)
		}
	})
	return c, nil
}

// Close stops watching. Pods go on.
func (c *Cluster) Close() error {
	c.mu.Lock()
	c.stop()
	c.mu.Unlock()
	c.queue.ShutDown()
	c.running.Wait()
	c.role.close()
	return nil
}

func (c *Cluster) work() {
	for {
		t, closed := c.queue.Get()
		if closed || c.ctx.Err() != nil {
			return
		}
		err := c.do(t)
		c.mu.Lock()
		if err == nil {
			c.queue.Forget(t)
			delete(c.troubles, t)
		} else if c.queue.AddRateLimited(t); c.troubles[t] != err.Error() && c.ctx.Err() == nil {
			c.troubles[t] = err.Error()
			c.Log.Warn("a call to Kubernetes failed, and is tried again", string(t.kind), t.name, "error", err)
		}
		c.mu.Unlock()
		c.queue.Done(t)
	}
}

func (c *Cluster) do(t task) error {
	ctx, cancel := context.WithTimeout(c.ctx, callTimeout)
	defer cancel()
	switch t.kind {
	case cordonTask:
		return c.cordon(ctx, t.name)
	case probeTask:
		return c.probe(ctx, t.name)
	default:
		return c.role.do(ctx, t.name)
	}
}

// remind has a task done again at a time, unless that is zero.
func (c *Cluster) remind(t task, at time.Time) {
	if !at.IsZero() {
		c.queue.AddAfter(t, time.Until(at))
	}
}

// tell sends a change. With no link it is dropped, since the next one's report has it.
func (c *Cluster) tell(message link.FromAgent) {
	if c.send != nil {
		c.send(message)
	}
}

// Watch implements agent.Backend.
func (c *Cluster) Watch(ctx context.Context, send func(link.FromAgent)) error {
	select {
	case <-c.synced:
	case <-ctx.Done():
		return nil
	}
	c.mu.Lock()
	report := &link.Report{Facts: fleet.Facts{Role: c.Role, Slots: c.Slots}, Boot: c.id, Keepers: []link.Keeper{{ID: c.id, Current: true}}}
	if c.Role == fleet.Executor {
		report.Facts.Namespaces = strings.Join(c.Namespaces, " ")
	}
	for _, m := range c.members {
		report.Members = append(report.Members, m)
	}
	news := c.role.report(&report.Keepers[0])
	send(link.FromAgent{Report: report, Cluster: news})
	c.send = send
	c.mu.Unlock()

	<-ctx.Done()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.send = nil
	return nil
}

// Apply implements agent.Backend.
func (c *Cluster) Apply(orders link.Orders) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := orders.Settings; s != nil {
		checks, problems := podcheck.New(s.Kubernetes.Checks)
		if problems != nil {
			c.Log.Error("the site's pod checks cannot be used, so none is; upgrade the agent", "error", problems[0].Cause)
			checks = nil
		}
		c.settings, c.checks = s, checks
		c.role.configured()
	}
	c.role.apply(orders)
	if orders.Cluster != nil {
		c.wantCordons(orders.Cluster)
		c.wantProbes(orders.Cluster.Probe)
	}
}

// Read implements agent.Backend.
func (c *Cluster) Read(ctx context.Context, r link.Read) link.Output { return c.role.read(ctx, r) }
