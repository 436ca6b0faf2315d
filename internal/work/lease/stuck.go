package lease

import (
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/place"
)

// maxJudged bounds how many waiting leases one Outlook judges, since each may take a look at every node.
const maxJudged = 200

// An Outlook says which nodes and waiting leases depend on a person.
type Outlook struct {
	// Kept has the nodes that only a person can free for other work.
	Kept  map[string]bool
	Waits []Wait
}

// A Wait is a waiting lease that is stuck, or that keeps nodes idle.
type Wait struct {
	Lease *Lease
	place.Obstacle
	// Stuck is set if it gets no nodes until a person acts, and OnPeople if it waits at least for people's leases to expire.
	Stuck, OnPeople bool
	// Idle are the nodes that run nothing for its sake.
	Idle []*control.Node
	// Hinders is set if a later lease could have its nodes now from among those.
	Hinders bool
}

// A prospect is when a node could be given to a waiting lease.
type prospect int

const (
	soon         prospect = iota // once work that is under way has ended
	onExpiry                     // once a person's lease has run out
	onRelease                    // once a person gives it back, or frees it
	outOfService                 // once a person has mended it, or moved what stays on it
)

// prospectOf returns a node's prospect, for a lease that wants it in service.
func (b *book) prospectOf(n *control.Node) prospect {
	if n.Unsettled() {
		return onRelease
	}
	if n.Tenant() == nil {
		return soon
	}
	switch l := b.leases[n.Tenant().Lease]; {
	case l.For != nil, strings.HasPrefix(l.Holder, "scheduled_"): // ostler's jobs and teuthology's give their nodes back
		return soon
	case l.Expires.IsZero():
		return onRelease
	}
	return onExpiry
}

// A forecastNode is a candidate with its prospect.
type forecastNode struct {
	candidate
	prospect prospect
	idled    *control.Node // set while a waiting lease keeps it idle, until that lease is found
}

// Forecast returns the outlook of the site's leases.
func Forecast(s *control.State) Outlook {
	b := bookOf(s)
	outlook := Outlook{Kept: make(map[string]bool)}
	var nodes []forecastNode
	for n := range s.Nodes() {
		node := forecastNode{prospect: b.prospectOf(n)}
		if node.prospect == onRelease {
			outlook.Kept[n.Name] = true
		}
		if len(b.waiting) == 0 {
			continue
		}
		node.candidate = candidateOf(s, n)
		if n.Reserved() && node.idle() {
			node.idled = n
		}
		nodes = append(nodes, node)
	}
	judged := b.waiting[:min(len(b.waiting), maxJudged)]
	for i, l := range judged {
		if s.Distrusted(Kind, l.ID) {
			continue
		}
		wait := judge(l.Request, nodes)
		wait.Lease = l
		wait.Cause = b.why[l.ID]
		wait.Hinders = slices.ContainsFunc(judged[i+1:], func(later *Lease) bool { return later.Request.metBy(wait.Idle) })
		for _, n := range wait.Idle {
			outlook.Kept[n.Name] = wait.Stuck
		}
		if wait.Stuck || len(wait.Idle) > 0 {
			outlook.Waits = append(outlook.Waits, wait)
		}
	}
	return outlook
}

func (r Request) metBy(nodes []*control.Node) bool {
	matching := 0
	for _, n := range nodes {
		if r.matches(&n.Node) {
			matching++
		}
	}
	return matching >= r.Count
}

// judge says what a request waits for. It takes the idle nodes that the request keeps, so that no later one is said to.
func judge(r Request, nodes []forecastNode) (wait Wait) {
	var count [outOfService + 1]int
	var idled []*forecastNode
	for i := range nodes {
		n := &nodes[i]
		switch {
		case !r.matches(n.Node):
		case n.barred(r):
			count[outOfService]++
		default:
			count[n.prospect]++
			if n.idled != nil && len(idled) < r.Count {
				idled = append(idled, n)
			}
		}
	}
	inService := count[soon] + count[onExpiry] + count[onRelease]
	wait.OnPeople = count[soon] < r.Count
	wait.Stuck = count[soon]+count[onExpiry] < r.Count
	switch {
	case inService >= r.Count:
		wait.Remedy = "have the nodes' owners release them; see: ostler lease list"
		for _, n := range idled {
			wait.Idle = append(wait.Idle, n.idled)
			n.idled = nil
			if wait.Stuck {
				n.prospect = onRelease
			}
		}
	case inService+count[outOfService] >= r.Count:
		wait.Remedy = "put more of its nodes in service; see: ostler node list"
	default:
		wait.Remedy = "add nodes that match, or ask for fewer; see: ostler node list"
	}
	slices.SortFunc(wait.Idle, func(a, b *control.Node) int { return fleet.CompareNames(a.Name, b.Name) })
	return wait
}
