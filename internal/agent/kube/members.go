package kube

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

// trimNode keeps, of the managed fields, only the entries that tell who has cordoned it.
func trimNode(n *core.Node) {
	n.Status.Images = nil
	n.ManagedFields = slices.DeleteFunc(n.ManagedFields, func(e meta.ManagedFieldsEntry) bool {
		return e.FieldsV1 == nil || !bytes.Contains(e.FieldsV1.GetRawBytes(), []byte(`"f:unschedulable"`))
	})
}

// cordonedBy names whoever has made a node unschedulable, unless that is only the named agent.
func cordonedBy(n *core.Node, agent string) string {
	if !n.Spec.Unschedulable {
		return ""
	}
	for _, e := range n.ManagedFields {
		if e.Manager != manager {
			return cmp.Or(e.Manager, "somebody")
		}
	}
	switch by := n.Annotations[byNote]; by {
	case agent:
		return ""
	case "":
		return "somebody"
	default:
		return manager + " " + by
	}
}

// memberOf returns a node as the named agent reports it.
func memberOf(n *core.Node, agent string) fleet.Member {
	has, info := n.Status.Allocatable, n.Status.NodeInfo
	m := fleet.Member{
		Name: n.Name, Platform: strings.Trim(info.OperatingSystem+"/"+info.Architecture, "/"), Pods: int(has.Pods().Value()),
		Capacity:   fleet.Resources{CPU: fleet.CPU(has.Cpu().MilliValue()), Memory: fleet.Bytes(has.Memory().Value())},
		CordonedBy: cordonedBy(n, agent),
		ControlPlane: slices.ContainsFunc(n.Spec.Taints, func(t core.Taint) bool {
			return t.Effect != core.TaintEffectPreferNoSchedule && (t.Key == "node-role.kubernetes.io/control-plane" || t.Key == "node-role.kubernetes.io/master")
		}),
		NotReady: !slices.ContainsFunc(n.Status.Conditions, func(c core.NodeCondition) bool { return c.Type == core.NodeReady && c.Status == core.ConditionTrue }),
	}
	devices := make(map[string]int)
	for name, amount := range has {
		if own := fleet.FromExtended(string(name)); own != "" {
			devices[own] = int(amount.Value())
		}
	}
	m.Capacity.Devices, m.Labels = fleet.CountsOf(devices), strings.Join(fleet.Environ(n.Labels), "\n")
	if !n.Spec.Unschedulable && n.Annotations[byNote] == agent {
		m.Uncordoned = n.Annotations[holdNote]
	}
	return m
}

func (c *Cluster) nodeChanged(n *core.Node, how change) {
	m := memberOf(n, c.Name)
	if how == deleted {
		m = fleet.Member{Name: n.Name, Gone: true}
	}
	if m == c.members[n.Name] {
		return
	}
	if c.members[n.Name] = m; m.Gone {
		delete(c.members, n.Name)
	}
	c.tell(link.FromAgent{Cluster: &link.ClusterNews{Members: []fleet.Member{m}}})
	c.queue.Add(task{cordonTask, n.Name})
}
