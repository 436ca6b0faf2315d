package kube

import (
	"context"
	"maps"
	"slices"
	"time"

	core "k8s.io/api/core/v1"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

const (
	// stale is the age at which an end that the guard finds at its start says too little of how its node is now.
	stale = 10 * time.Minute
	// maxUnacked bounds the sightings that wait for a server that is away. Later ones are dropped.
	maxUnacked = 10_000
)

// A guard reports on everybody's pods. It keeps nothing on disk: the server takes each sighting only once.
type guard struct {
	*Cluster
	seen    map[string][]string // by pod, the sightings that it showed last
	unacked map[string]fleet.Sighting
}

func newGuard(c *Cluster) *guard {
	return &guard{Cluster: c, seen: make(map[string][]string), unacked: make(map[string]fleet.Sighting)}
}

// changed looks at once, since the pod may be gone by the time that a task has its turn.
func (g *guard) changed(pod *core.Pod, how change) {
	if g.look(pod, how); how == deleted {
		delete(g.seen, keyOf(pod.Namespace, pod.Name))
	}
}

func (g *guard) look(pod *core.Pod, how change) {
	key, now, steadyAfter := keyOf(pod.Namespace, pod.Name), time.Now(), time.Duration(0)
	if g.settings != nil {
		steadyAfter = g.settings.Kubernetes.SteadyAfter
	}
	all, recheck := sights(pod, g.cache.eventsOf(key, pod), g.checks, steadyAfter, now)
	g.remind(task{podTask, key}, recheck)
	var news []fleet.Sighting
	var ids []string
	for _, s := range all {
		if ids = append(ids, s.ID); slices.Contains(g.seen[key], s.ID) || how == listed && now.Sub(s.Outcome.Ended) > stale || len(g.unacked) >= maxUnacked {
			continue
		}
		if news = append(news, s); !ended(pod) && crashing(pod) && mostlyCrashing(g.cache.podsBy(byNode, s.Member)) {
			news = append(news, witnesses(s, g.cache.podsBy(byWorkload, s.Workload), now)...)
		}
	}
	for _, s := range news {
		g.unacked[s.ID] = s
	}
	if ids != nil {
		g.seen[key] = ids
	}
	if news != nil {
		g.tell(link.FromAgent{Cluster: &link.ClusterNews{Sightings: news}})
	}
}

func (g *guard) do(_ context.Context, key string) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if pod := lookUp[core.Pod](key, g.cache.pods...); pod != nil {
		g.look(pod, updated)
	}
	return nil
}

func (g *guard) nudge(key string) {
	if pod := lookUp[core.Pod](key, g.cache.pods...); pod != nil && pod.Status.Phase == core.PodPending {
		g.queue.Add(task{podTask, key})
	}
}

func (g *guard) configured() {
	for _, key := range g.cache.pods[0].ListKeys() {
		g.queue.Add(task{podTask, key})
	}
}

func (g *guard) apply(orders link.Orders) {
	for _, ack := range orders.Ack {
		delete(g.unacked, ack.Run)
	}
}

func (g *guard) report(*link.Keeper) *link.ClusterNews {
	return &link.ClusterNews{Sightings: slices.SortedFunc(maps.Values(g.unacked), func(a, b fleet.Sighting) int { return a.Outcome.Ended.Compare(b.Outcome.Ended) })}
}

func (*guard) read(_ context.Context, r link.Read) link.Output {
	return link.Output{Next: r.Offset, Done: true, Gone: true}
}

func (*guard) close() {}
