package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

// A move is what is to be done to a node's cordon.
type move int

const (
	leave move = iota
	cordon
	uncordon
	unmark // take ostler's annotations off, and leave the cordon, or its absence, to whoever has made it so
)

// moveFor decides what the named agent does to a node. want is zero if ostler does not hold it.
func moveFor(n *core.Node, agent string, want fleet.Cordon) move {
	marked, others := n.Annotations[byNote] == agent, cordonedBy(n, agent) != ""
	switch {
	case want.Hold == "" && !marked:
		return leave
	case want.Hold == "" && n.Spec.Unschedulable && !others:
		return uncordon
	case want.Hold == "":
		return unmark
	// If it is marked for this hold and is schedulable, a person has overruled the cordon.
	case others, marked && n.Annotations[holdNote] == want.Hold:
		return leave
	}
	return cordon
}

// A nodePatch is a JSON merge patch, in which null removes. It applies only to the version that was judged.
type nodePatch struct {
	Metadata struct {
		ResourceVersion string             `json:"resourceVersion,omitempty"`
		Annotations     map[string]*string `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		Unschedulable *bool `json:"unschedulable,omitempty"`
	} `json:"spec,omitzero"`
}

func (c *Cluster) wantCordons(orders *link.ClusterOrders) {
	before, doubted := c.cordons, c.doubted
	c.cordons, c.doubted = make(map[string]fleet.Cordon), orders.Doubted
	for _, want := range orders.Cordons {
		c.cordons[want.Member] = want
	}
	for name := range c.members {
		if before == nil || before[name] != c.cordons[name] || doubted != c.doubted {
			c.queue.Add(task{cordonTask, name})
		}
	}
}

func (c *Cluster) cordon(ctx context.Context, name string) error {
	c.mu.Lock()
	want, known := c.cordons[name], c.cordons != nil && !c.doubted
	c.mu.Unlock()
	n := lookUp[core.Node](name, c.cache.nodes)
	if n == nil || !known && want.Hold == "" {
		return nil
	}
	var patch nodePatch
	patch.Metadata.ResourceVersion, patch.Metadata.Annotations = n.ResourceVersion, map[string]*string{holdNote: nil, reasonNote: nil, byNote: nil}
	event := core.Event{Type: core.EventTypeNormal, Reason: "OstlerUncordoned", Message: "ostler no longer holds it"}
	what := moveFor(n, c.Name, want)
	switch what {
	case leave:
		return nil
	case cordon:
		patch.Metadata.Annotations, patch.Spec.Unschedulable = map[string]*string{holdNote: &want.Hold, reasonNote: &want.Reason, byNote: &c.Name}, new(true)
		event = core.Event{Type: core.EventTypeWarning, Reason: "OstlerCordoned", Message: want.Reason}
	case uncordon:
		patch.Spec.Unschedulable = new(false)
	case unmark:
	}
	text, _ := json.Marshal(patch) // its types cannot fail
	_, err := c.Client.Nodes().Patch(ctx, name, types.MergePatchType, text, meta.PatchOptions{FieldManager: manager})
	switch {
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w; apply deploy/kubernetes/%s/cordon.yaml", err, c.Role)
	case apierrors.IsConflict(err):
		c.queue.AddAfter(task{cordonTask, name}, firstPause) // once the informer has the newer version
		return nil
	case err == nil && what != unmark:
		c.announce(ctx, n, event)
	}
	return unlessGone(err)
}

// announce records an event on a node. The annotations say the same, so one that fails is not tried again.
func (c *Cluster) announce(ctx context.Context, n *core.Node, e core.Event) {
	now := time.Now()
	e.Name, e.Namespace = fmt.Sprintf("%.200s.%x", n.Name, now.UnixNano()), meta.NamespaceDefault
	e.InvolvedObject, e.Source = core.ObjectReference{APIVersion: "v1", Kind: "Node", Name: n.Name, UID: n.UID}, core.EventSource{Component: manager}
	e.FirstTimestamp, e.LastTimestamp, e.Count = meta.NewTime(now), meta.NewTime(now), 1
	if _, err := c.Client.Events(e.Namespace).Create(ctx, &e, meta.CreateOptions{}); err != nil {
		c.Log.Warn("a node's event could not be recorded", "node", n.Name, "error", err)
	}
}

func unlessGone(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
