package place

// outlookBudget bounds how many times one Outlook sets a demand against a node.
// The writer waits meanwhile, so a vast queue of unlike work is judged only in part.
const outlookBudget = 500_000

// An Outlook tells work that will get a node in its turn from work that will get none until a person acts.
// It sees the fleet as it will be once everything has ended that ends by itself.
type Outlook struct {
	nodes  []Node
	byName map[string]int
	latest int // the node that would do for the last demand, and so is the likeliest to do for the next
	budget int
}

// An Obstacle is why some work will not get a node by itself, and what a person can do about that.
type Obstacle struct{ Cause, Remedy string }

// NewOutlook returns the outlook of a fleet. kept has the nodes that only a person can free for other work.
func NewOutlook(nodes []Node, kept map[string]bool) *Outlook {
	o := &Outlook{nodes: make([]Node, len(nodes)), byName: make(map[string]int, len(nodes)), budget: outlookBudget}
	for i, n := range nodes {
		n = n.idle()
		n.Taken = kept[n.Name]
		n.Claims = nil
		o.nodes[i] = n
		o.byName[n.Name] = i
	}
	return o
}

// Obstacle returns what keeps a demand from ever being met, if anything does.
func (o *Outlook) Obstacle(d Demand) (obstacle Obstacle, found bool) {
	d.Witness = false
	d.Unpaced = true
	if o.budget <= 0 {
		return Obstacle{}, false
	}
	first := o.latest
	if i, pinned := o.byName[d.On]; pinned && !d.Pod {
		first = i
	}
	nearest := accepted
	for step := range o.nodes {
		i := (first + step) % len(o.nodes)
		o.budget--
		r := o.nodes[i].lastingRefusal(d)
		if r == accepted {
			o.latest = i
			return Obstacle{}, false
		}
		nearest = max(nearest, r)
	}
	o.budget -= len(o.nodes)
	return Obstacle{Cause: Explain(d, o.nodes), Remedy: remedyFor(nearest, d)}, true
}

// lastingRefusal returns why an idle node refuses a demand, unless that will pass by itself.
func (n Node) lastingRefusal(d Demand) refusal {
	if n.Cluster != nil && n.Members == nil {
		return otherRole // its cluster answers for it
	}
	r := n.refuses(d)
	// A cluster's members are seen as they are now, busy or not.
	if n.Members != nil && r > unreachable {
		return accepted
	}
	return r
}

// remedyFor goes by the refusal of the node that comes nearest to taking the work.
func remedyFor(nearest refusal, d Demand) string {
	node := "NODE"
	if d.On != "" {
		node = d.On
	}
	switch nearest {
	case down:
		return "once it is repaired, run: ostler node up " + node
	case unreachable:
		return "start the node's agent, or mend its network"
	case taken:
		return "see who has the node with: ostler lease list"
	case onProbation:
		return "once it is repaired, end its probation with: ostler node up " + node
	case noSlot, noRoom:
		return "services, VMs or faulty devices have the room; free some, or add a node"
	case otherFlavor, tooSmall, avoided:
		return "add a node that will do, or ask for one that the fleet has; see: ostler node list"
	default:
		return remedyForNoAgent(d)
	}
}

func remedyForNoAgent(d Demand) string {
	switch {
	case d.Step:
		return "start an agent, and run: ostler node set NAME --runner"
	case d.Pod:
		return "start an agent in the cluster with: ostler agent --kubernetes"
	}
	return "start an agent on a node that will do; see: ostler agent --help"
}

// Wanted reports whether a node that is being kept idle would otherwise take a demand now.
func (n Node) Wanted(d Demand) bool {
	n.Taken = false
	return n.refuses(d) == accepted
}
