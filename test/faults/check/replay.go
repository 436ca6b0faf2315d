package check

import (
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/api"
)

// A hold is known in the log by its node and its reason.
type hold struct{ node, reason string }

func holdOf(e api.Event) hold {
	if e.Kind == "node.up" {
		_, e.Message, _ = strings.Cut(e.Message, ": ")
	}
	return hold{e.Node, e.Message}
}

type holder int

const (
	person holder = iota
	ledger
	pattern
)

func holderOf(down api.Event) holder {
	switch {
	case down.Actor != "":
		return person
	case strings.HasPrefix(down.Message, "ansible failure: "):
		return pattern
	}
	return ledger
}

// A site is the nodes as the log has them so far.
type site struct {
	holds  map[hold]holder
	leased map[string]string
	braked map[string]bool
	class  map[string]string
}

func (s site) held(node string, by ...holder) bool {
	for h, owner := range s.holds {
		if h.node == node && slices.Contains(by, owner) {
			return true
		}
	}
	return false
}

func (s site) convicts(class string) (n int) {
	for h, owner := range s.holds {
		if owner == ledger && s.class[h.node] == class {
			n++
		}
	}
	return n
}

// replay plays the event log commit by commit, which shows what is too brief for a client to see.
func (c *checker) replay() {
	s := site{make(map[hold]holder), make(map[string]string), make(map[string]bool), make(map[string]string)}
	for _, n := range c.Final.Nodes {
		if n.ResourceClass != nil {
			s.class[n.Name] = *n.ResourceClass
		}
	}
	condemned := make(map[string]string) // the node, by job
	for _, m := range c.marks(Condemned) {
		if run := c.runs[m.Run]; run.ExitCode != nil && run.Category != "internal" {
			condemned[m.Job] = m.Detail
		}
	}
	for rest := c.Final.Events; len(rest) > 0; {
		n, number := 1, positionOf(rest[0]).commit
		for n < len(rest) && positionOf(rest[n]).commit == number {
			n++
		}
		for i, e := range rest[:n] {
			c.holdFollows(s, e, rest[i:n], condemned)
			c.play(s, e)
		}
		rest = rest[n:]
	}
}

// holdFollows checks that what calls for a hold has one by the end of its commit.
func (c *checker) holdFollows(s site, e api.Event, rest []api.Event, condemned map[string]string) {
	answered := func(later api.Event) bool {
		return later.Node == e.Node && (later.Kind == "brake.engaged" || later.Kind == "node.down" && later.Actor == "")
	}
	switch {
	case e.Kind == "node.convicted", e.Kind == "run.failed" && e.Category == BrokenCategory:
		if !s.held(e.Node, ledger) && !s.braked[e.Node] && !slices.ContainsFunc(rest, answered) {
			c.broken(4, "commit %d has %s for %s, and no hold", positionOf(e).commit, e.Kind, e.Node)
		}
	case e.Kind == "node.released" && e.Job != "" && condemned[e.Job] == e.Node:
		if !s.held(e.Node, pattern) {
			c.broken(4, "job %s found %s broken, and commit %d released it with no hold", e.Job, e.Node, positionOf(e).commit)
		}
	}
}

func (c *checker) play(s site, e api.Event) {
	switch e.Kind {
	case "node.leased":
		if other := s.leased[e.Node]; other != "" {
			c.broken(2, "%s was leased %s, and then %s", e.Node, other, e.Message)
		}
		if s.held(e.Node, person, ledger, pattern) {
			c.broken(2, "%s was down, and was leased %s", e.Node, e.Message)
		}
		s.leased[e.Node] = e.Message
	case "node.released":
		delete(s.leased, e.Node)
	case "node.down":
		s.holds[holdOf(e)] = holderOf(e)
		if class := s.class[e.Node]; holderOf(e) == ledger {
			if delete(s.braked, e.Node); s.convicts(class) > c.Brake {
				c.broken(7, "job outcomes hold %d nodes of class %s in commit %d, and the brake allows %d", s.convicts(class), class, positionOf(e).commit, c.Brake)
			}
		}
	case "node.up":
		if owner, found := s.holds[holdOf(e)]; found && owner == person && e.Actor == "" {
			c.broken(7, "automation %s, on %s", e.Message, e.Node)
		}
		delete(s.holds, holdOf(e))
	case "brake.engaged":
		s.braked[e.Node] = true
	case "node.cleared":
		delete(s.braked, e.Node)
	}
}
