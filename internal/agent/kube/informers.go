package kube

import (
	"cmp"
	"context"
	"slices"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A change is how an informer came by an object.
type change int

const (
	listed change = iota // it was there when the agent started
	updated
	deleted
)

// Events are indexed by their pod's namespace and name, and pods by the other two.
const byPod, byNode, byWorkload = "pod", "node", "workload"

func indexBy[T any](key func(*T) string) cache.IndexFunc {
	return func(object any) ([]string, error) { return []string{key(object.(*T))}, nil }
}

// maxEvents bounds a pod's evidence. The latest are kept.
const maxEvents = 50

// caches hold what the informers have. Their objects are shared, and never changed.
type caches struct {
	nodes        cache.Indexer
	pods, events []cache.Indexer
}

func keyOf(namespace, name string) string { return namespace + "/" + name }

func lookUp[T any](key string, stores ...cache.Indexer) *T {
	for _, store := range stores {
		if object, found, _ := store.GetByKey(key); found {
			return object.(*T)
		}
	}
	return nil
}

func (c caches) podsBy(index, key string) (pods []*core.Pod) {
	for _, store := range c.pods {
		objects, _ := store.ByIndex(index, key)
		for _, object := range objects {
			pods = append(pods, object.(*core.Pod))
		}
	}
	return pods
}

// eventsOf returns a pod's events, oldest first. With a uid, those of earlier pods of its name are left out.
func (c caches) eventsOf(key string, pod *core.Pod) (events []fleet.PodEvent) {
	var all []*core.Event
	for _, store := range c.events {
		objects, _ := store.ByIndex(byPod, key)
		for _, object := range objects {
			if e := object.(*core.Event); pod == nil || e.InvolvedObject.UID == "" || e.InvolvedObject.UID == pod.UID {
				all = append(all, e)
			}
		}
	}
	// An event's name ends in the time of its making.
	slices.SortFunc(all, func(a, b *core.Event) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	for _, e := range all[max(len(all)-maxEvents, 0):] {
		events = append(events, fleet.PodEvent{Type: e.Type, Reason: e.Reason, Message: e.Message})
	}
	return events
}

// A source is a typed client's list and watch of one resource.
type source[List runtime.Object] interface {
	List(context.Context, meta.ListOptions) (List, error)
	Watch(context.Context, meta.ListOptions) (watch.Interface, error)
}

// A subscription is one informer's part of a cluster.
type subscription[T any] struct {
	labels, fields string
	indexers       cache.Indexers
	// trim drops what is never read, since a large cluster's objects would fill the memory.
	trim   func(*T)
	handle func(*T, change)
}

// subscribe starts an informer, whose changes are handled with the cluster's lock.
func subscribe[T any, P interface {
	*T
	runtime.Object
}, List runtime.Object](c *Cluster, from source[List], s subscription[T]) (cache.Indexer, cache.InformerSynced) {
	narrow := func(o meta.ListOptions) meta.ListOptions {
		o.LabelSelector, o.FieldSelector = s.labels, s.fields
		return o
	}
	informer := cache.NewSharedIndexInformer(cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, o meta.ListOptions) (runtime.Object, error) {
			return from.List(ctx, narrow(o))
		},
		WatchFuncWithContext: func(ctx context.Context, o meta.ListOptions) (watch.Interface, error) {
			return from.Watch(ctx, narrow(o))
		},
	}, c.Client), P(new(T)), 0, s.indexers)
	handle := func(object any, how change) {
		if last, missed := object.(cache.DeletedFinalStateUnknown); missed {
			object = last.Obj
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		s.handle(object.(*T), how)
	}
	// These fail only once the informer has started.
	_ = informer.SetTransform(func(object any) (any, error) {
		if t, ok := object.(*T); ok {
			s.trim(t)
		}
		return object, nil
	})
	registration, _ := informer.AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{
		AddFunc:    func(object any, initial bool) { handle(object, map[bool]change{true: listed, false: updated}[initial]) },
		UpdateFunc: func(_, object any) { handle(object, updated) },
		DeleteFunc: func(object any) { handle(object, deleted) },
	})
	c.running.Go(func() { informer.RunWithContext(c.ctx) })
	return informer.GetIndexer(), registration.HasSynced
}

// inform starts the informers, and returns a function that waits until they have handled all that there is.
func (c *Cluster) inform() (wait func() bool) {
	c.mu.Lock() // no change is handled until the caches are all there
	defer c.mu.Unlock()
	nodes, synced := subscribe(c, c.Client.Nodes(), subscription[core.Node]{trim: trimNode, handle: c.nodeChanged})
	all := []cache.InformerSynced{synced}
	c.cache.nodes = nodes
	own := agentLabel + "=" + c.id
	if c.Role == fleet.Guard {
		own = ""
	}
	for _, namespace := range c.watched() {
		pods, podsSynced := subscribe(c, c.Client.Pods(namespace), subscription[core.Pod]{
			labels: own, trim: trimPod, handle: c.podChanged,
			indexers: cache.Indexers{byNode: indexBy(func(p *core.Pod) string { return p.Spec.NodeName }), byWorkload: indexBy(workloadOf)},
		})
		events, eventsSynced := subscribe(c, c.Client.Events(namespace), subscription[core.Event]{
			fields:   "involvedObject.kind=Pod",
			indexers: cache.Indexers{byPod: indexBy(podOf)},
			trim:     func(e *core.Event) { e.ManagedFields = nil },
			handle:   func(e *core.Event, _ change) { c.role.nudge(podOf(e)) },
		})
		c.cache.pods, c.cache.events, all = append(c.cache.pods, pods), append(c.cache.events, events), append(all, podsSynced, eventsSynced)
	}
	return func() bool { return cache.WaitForCacheSync(c.ctx.Done(), all...) }
}

func podOf(e *core.Event) string { return keyOf(e.InvolvedObject.Namespace, e.InvolvedObject.Name) }

func (c *Cluster) podChanged(pod *core.Pod, how change) {
	if _, isProbe := pod.Labels[probeLabel]; !isProbe {
		c.role.changed(pod, how)
	} else if pod.Labels[agentLabel] == c.id {
		c.queue.Add(task{probeTask, pod.Spec.NodeName})
	}
}

func trimPod(pod *core.Pod) {
	names := func(containers []core.Container) []core.Container {
		for i, c := range containers {
			containers[i] = core.Container{Name: c.Name, RestartPolicy: c.RestartPolicy}
			if limit, limited := c.Resources.Limits[core.ResourceMemory]; limited { // It tells whose fault a kill for memory is.
				containers[i].Resources.Limits = core.ResourceList{core.ResourceMemory: limit}
			}
		}
		return containers
	}
	s := pod.Spec
	pod.ManagedFields, pod.Annotations, pod.Spec = nil, nil, core.PodSpec{
		NodeName: s.NodeName, RestartPolicy: s.RestartPolicy, Containers: names(s.Containers), InitContainers: names(s.InitContainers),
		ActiveDeadlineSeconds: s.ActiveDeadlineSeconds, TerminationGracePeriodSeconds: s.TerminationGracePeriodSeconds, Resources: s.Resources,
	}
}
