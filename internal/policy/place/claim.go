package place

import "github.com/ostler-fleet/ostler/internal/fleet"

// A Claim is room that a node keeps for a run that has yet to start: a service's instance, or else a job's task.
type Claim struct {
	Key, Service string
	Request      fleet.Resources
	Firm         bool // it does not give way even to its own service

	// These are of a task's, which gives way to instances, VMs and more urgent tasks.
	Whole   bool
	Urgency int
}

func (c Claim) bars(d Demand) bool {
	switch {
	case c.Key == d.Claim:
		return false
	case c.Service == "":
		return d.Service == "" && !d.VM && d.Urgency <= c.Urgency
	}
	return c.Firm || !d.Pushy || c.Service != d.Service
}

// roomFor says whether the node has room for a run now, and if it has, whether that is kept for others.
func (n *Node) roomFor(d Demand) refusal {
	lacks := func(running int, used fleet.Resources) refusal {
		switch {
		case running >= n.Slots && !d.VM, d.Whole() && running+n.Guests > 0:
			return noSlot
		case !d.Request.Within(n.Capacity.Sub(used)):
			return noRoom
		}
		return accepted
	}
	running, used := n.Running, n.Used
	if r := lacks(running, used); r != accepted {
		return r
	}
	for _, c := range n.Claims {
		if !c.bars(d) {
			continue
		}
		if running, used = running+1, used.Add(c.Request); !c.Whole && lacks(running, used) == accepted {
			continue
		} else if c.Service == "" {
			return reserved
		}
		return claimed
	}
	return accepted
}

// Accommodates reports whether the node has room for the demand, beside what it keeps for others.
func (n Node) Accommodates(d Demand) bool { return n.roomFor(d) == accepted }

// Hindered reports whether a run that has just started on the node has taken some of what a waiting demand lacks there.
func (n Node) Hindered(d Demand, started fleet.Resources) bool {
	short := d.Request.Sub(n.Capacity.Sub(n.Used))
	hindered := d.Whole() || short.CPU > 0 && min(d.Request.CPU, started.CPU) > 0 || short.Memory > 0 && min(d.Request.Memory, started.Memory) > 0
	for name := range started.Devices.All {
		hindered = hindered || d.Request.Devices.Of(name) > 0 && short.Devices.Of(name) > 0
	}
	return hindered && n.Awaitable(d)
}

// Nearest returns the index of the node that has least to finish before a demand fits, or -1.
func Nearest(d Demand, nodes []Node) int {
	best, least := -1, 0.0
	for i, n := range nodes {
		if !n.Awaitable(d) {
			continue
		}
		short, gap := d.Request.Sub(n.Capacity.Sub(n.Used)), 0.0
		lack := func(amount, asked int64) {
			if asked > 0 {
				gap = max(gap, float64(amount)/float64(asked))
			}
		}
		lack(int64(short.CPU), int64(d.Request.CPU))
		lack(int64(short.Memory), int64(d.Request.Memory))
		for name, count := range d.Request.Devices.All {
			lack(int64(short.Devices.Of(name)), int64(count))
		}
		if d.Whole() {
			gap = float64(n.Running)
		}
		if best < 0 || gap < least || gap == least && fleet.CompareNames(n.Name, nodes[best].Name) < 0 {
			best, least = i, gap
		}
	}
	return best
}
