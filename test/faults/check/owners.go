package check

import (
	"math"
	"slices"
)

const never = Moment(math.MaxInt64)

// A claim is a time in which a node was certainly leased or down.
type claim struct {
	node, by string
	Span
}

// leaseClaims returns each lease from the answer that granted it to the first request for its release.
func (c *checker) leaseClaims() (claims []claim) {
	releases := group(filter(c.Calls, func(c Call) bool { return c.Verb == Release }), func(c Call) string { return c.ID })
	for _, take := range c.acknowledged(Take) {
		span := Span{take.To, never}
		if calls := releases[take.ID]; calls != nil {
			span.To = calls[0].From
		}
		for _, node := range take.Nodes {
			claims = append(claims, claim{node, "lease " + take.ID, span})
		}
	}
	return claims
}

// holdClaims returns each person's hold from its answer to the next request to bring its node up.
func (c *checker) holdClaims() (claims []claim) {
	ups := group(filter(c.Calls, func(c Call) bool { return c.Verb == Up }), func(c Call) string { return c.Nodes[0] })
	for _, down := range c.acknowledged(Down) {
		span := Span{down.To, never}
		for _, up := range ups[down.Nodes[0]] {
			if up.To > down.From {
				span.To = min(span.To, up.From)
			}
		}
		claims = append(claims, claim{down.Nodes[0], down.Name, span})
	}
	return claims
}

// automaticClaims returns automation's holds, as a client saw them come and go.
func (c *checker) automaticClaims() (claims []claim) {
	open := make(map[hold]Moment)
	for _, s := range c.Seen {
		h := holdOf(s.Event)
		if from, placed := open[h]; s.Kind == "node.up" && placed {
			claims = append(claims, claim{h.node, h.reason, Span{from, s.From}})
			delete(open, h)
		} else if s.Kind == "node.down" && s.Actor == "" {
			open[h] = s.To
		}
	}
	return claims
}

// exclusiveLeases checks that no two clients were ever sure of one node.
func (c *checker) exclusiveLeases() {
	claims := filter(c.leaseClaims(), func(l claim) bool { return l.From <= l.To })
	slices.SortFunc(claims, func(a, b claim) int { return int(a.From - b.From) })
	longest := make(map[string]claim)
	for _, l := range claims {
		other, found := longest[l.node]
		if found && l.From < other.To {
			c.broken(2, "%s had %s when %s was given it, at %s", other.by, l.node, l.by, l.From)
		}
		if l.To > other.To {
			longest[l.node] = l
		}
	}
}

// withheldNodes checks that no lease and no job got a node while that was down, and no job while it was leased.
func (c *checker) withheldNodes() {
	byNode := func(c claim) string { return c.node }
	holds, leases := group(append(c.holdClaims(), c.automaticClaims()...), byNode), group(c.leaseClaims(), byNode)
	given := func(to string, within Span, claims []claim) {
		for _, other := range claims {
			if other.covers(within) {
				c.broken(2, "%s was given %s between %s and %s, despite %q", to, other.node, within.From, within.To, other.by)
			}
		}
	}
	for _, take := range c.acknowledged(Take) {
		for _, node := range take.Nodes {
			given("lease "+take.ID, take.Span, holds[node])
		}
	}
	for _, m := range c.marks(Began) {
		if submission, found := c.submissions[m.Job]; found {
			given("run "+m.Run, Span{submission.From, m.At}, slices.Concat(holds[m.Node], leases[m.Node]))
		}
	}
}

// personsHolds checks that a person's hold was there for as long as nobody asked otherwise, and no longer.
func (c *checker) personsHolds() {
	looks := group(filter(c.acknowledged(Inspect), func(look Call) bool { return !c.stale(look.Span) }), func(c Call) string { return c.Nodes[0] })
	for _, n := range c.Final.Nodes {
		last := Call{Span: Span{never - 1, never - 1}}
		for _, h := range n.Holds {
			last.Holds = append(last.Holds, h.Reason)
		}
		looks[n.Name] = append(looks[n.Name], last)
	}
	ups := group(c.acknowledged(Up), func(c Call) string { return c.Nodes[0] })
	for _, h := range c.holdClaims() {
		for _, look := range looks[h.node] {
			lifted := func(up Call) bool { return up.From > h.From && up.To < look.From }
			if there := slices.Contains(look.Holds, h.by); !there && h.covers(look.Span) {
				c.broken(7, "hold %q on %s is gone, and no person lifted it", h.by, h.node)
				break
			} else if there && slices.ContainsFunc(ups[h.node], lifted) {
				c.broken(1, "hold %q on %s is still there, although the node was brought up", h.by, h.node)
				break
			}
		}
	}
}
