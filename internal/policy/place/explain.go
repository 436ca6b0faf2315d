package place

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// Explain says why no node takes a run now. It returns "" if one would.
func Explain(d Demand, nodes []Node) string {
	var names [refusals][]string
	nodes = answerable(d, nodes)
	for _, n := range nodes {
		r := n.refuses(d)
		if r == accepted {
			return ""
		}
		names[r] = append(names[r], n.Name)
	}
	switch {
	case len(names[otherRole]) == len(nodes) && d.Pod && d.Cluster+d.Namespace != "":
		return "no cluster of that name, or with that namespace, runs jobs"
	case len(names[otherRole]) == len(nodes) && d.Pod:
		return "no Kubernetes cluster runs jobs; one joins with: ostler agent --kubernetes"
	case len(nodes) == 0:
		return "no nodes have joined"
	case len(names[otherNode]) == len(nodes):
		return d.On + " has been removed"
	case len(names[otherRole])+len(names[otherNode]) == len(nodes) && d.VM:
		return "no node that would do is a hypervisor; an agent makes its node one with --libvirt"
	case len(names[otherRole])+len(names[otherNode]) == len(nodes) && d.Service != "":
		return "no node that would do has an agent that takes services"
	case len(names[otherRole])+len(names[otherNode]) == len(nodes) && d.On != "":
		return d.On + " does not take such jobs"
	case len(names[otherRole]) == len(nodes) && d.Step:
		return "no agent is one; an admin makes one so with: ostler node set NAME --runner"
	case len(names[otherRole]) == len(nodes) && slices.ContainsFunc(nodes, func(n Node) bool { return n.servesPod(Demand{Pod: true}) }):
		return "only Kubernetes clusters take jobs here, and for those a job needs an image"
	case len(names[otherRole]) == len(nodes):
		return "no node has an agent that takes jobs"
	}
	tried := [2]string{"has been tried", "have been tried"}
	if d.VM {
		tried = [2]string{"has the VM, or has had it", "have the VM, or have had it"}
	} else if d.Service != "" {
		tried = [2]string{"has an instance of the role, or has been failing it", "have an instance of the role, or have been failing it"}
	}
	sort := "flavor"
	if d.Selector != nil && d.Flavor != nil {
		sort = "flavor and the selector"
	} else if d.Selector != nil {
		sort = "selector"
	}
	var reasons []string
	// The reasons that will pass by themselves are what the run is waiting for, so they come first.
	for _, r := range []struct {
		refusal   refusal
		one, many string
	}{
		{noSlot, "has no free slot", "have no free slot"},
		{noRoom, "does not have " + d.Request.String() + " free", "do not have " + d.Request.String() + " free"},
		{claimed, "keeps its room for a service's instance", "keep their room for services' instances"},
		{reserved, "is kept for a larger or more urgent job", "are kept for larger or more urgent jobs"},
		{oneAtATime, "is suspect, and takes one run at a time", "are suspect, and take one run at a time"},
		{paused, "is paused after failing this work", "are paused after failing this work"},
		{noWitness, "has been failing too", "have been failing too"},
		{onProbation, "is on probation, and takes only work that may be retried", "are on probation, and take only work that may be retried"},
		{avoided, tried[0], tried[1]},
		{taken, "is leased or about to be", "are leased or about to be"},
		{unreachable, "is unreachable", "are unreachable"},
		{down, "is down", "are down"},
		{tooSmall, "is too small for " + d.Request.String(), "are too small for " + d.Request.String()},
		{otherFlavor, "does not match the " + sort, "do not match the " + sort},
	} {
		switch group := names[r.refusal]; {
		case len(group) == 1:
			reasons = append(reasons, group[0]+" "+r.one)
		case len(group) > 3:
			reasons = append(reasons, fmt.Sprintf("%d nodes %s", len(group), r.many))
		case len(group) > 1:
			slices.SortFunc(group, fleet.CompareNames)
			last := len(group) - 1
			reasons = append(reasons, strings.Join(group[:last], ", ")+" and "+group[last]+" "+r.many)
		}
	}
	return strings.Join(reasons, "; ")
}

// Impossible reports whether the fleet has nodes for such runs and every one is too small,
// and if so the most that any node has of each resource. Nodes that are down or
// unreachable count, since they may come back.
func Impossible(d Demand, nodes []Node) (largest fleet.Resources, impossible bool) {
	for _, n := range nodes {
		if !n.serves(d) || n.Members != nil || d.jobOn() != "" && d.On != n.Name {
			continue
		} else if n.refuses(d) != tooSmall {
			return fleet.Resources{}, false
		}
		largest = largest.Max(n.Capacity)
	}
	return largest, largest != fleet.Resources{}
}
