package check

import (
	"slices"

	"github.com/ostler-fleet/ostler/api"
)

// acknowledgedCalls checks that each acknowledged write took effect, and only once.
func (c *checker) acknowledgedCalls() {
	jobs := group(c.Final.Jobs, func(j api.Job) string { return j.Name })
	leases := index(c.Final.Leases, func(l api.Lease) string { return l.ID })
	cancelled := index(c.events("job.cancelling"), func(e api.Event) string { return e.Job })
	holds := group(c.events("node.down"), func(e api.Event) string { return e.Message })
	scaled := 0
	for _, call := range c.Calls {
		if call.Refusal != "" {
			// The others name only what has been acknowledged, and need no room.
			if call.Verb != Take && call.Verb != Operate {
				c.broken(1, "%s %s%s was refused: %s", call.Verb, call.Name, call.ID, call.Refusal)
			}
			continue
		}
		switch lease := leases[call.ID]; call.Verb {
		case Submit:
			if same := jobs[call.Name]; len(same) != 1 || same[0].ID != call.ID {
				c.broken(1, "job %s was acknowledged as %s at %s, and the site has it as %q", call.Name, call.ID, call.To, jobIDs(same))
			}
		case Cancel:
			if _, found := cancelled[call.ID]; !found && !c.endedUnaided(call.ID) {
				c.broken(1, "the cancelling of job %s was acknowledged at %s, and is lost", call.ID, call.To)
			}
		case Take:
			if !slices.Equal(lease.Nodes, call.Nodes) {
				c.broken(1, "lease %s was acknowledged with %q at %s, and the site has it with %q", call.ID, call.Nodes, call.To, lease.Nodes)
			}
		case Release:
			if lease.State != "released" {
				c.broken(1, "the release of lease %s was acknowledged at %s, and it is %q", call.ID, call.To, lease.State)
			}
		case Down:
			if n := len(holds[call.Name]); n != 1 {
				c.broken(1, "hold %q was acknowledged at %s, and was placed %d times", call.Name, call.To, n)
			}
		case Scale:
			if call.Got != scaled+call.By {
				c.broken(1, "a role of %d was scaled by %d at %s, and then had %d", scaled, call.By, call.To, call.Got)
			}
			scaled = call.Got
		}
	}
	if c.Final.Scaled != scaled {
		c.broken(1, "a role was last scaled to %d, and has %d", scaled, c.Final.Scaled)
	}
	operations := group(filter(c.events("vm.began"), func(e api.Event) bool { return e.Actor != "" }), func(e api.Event) string { return e.VM })
	for name, calls := range group(c.acknowledged(Operate), func(c Call) string { return c.Name }) {
		if len(operations[name]) != len(calls) {
			c.broken(1, "%d operations on VM %s were acknowledged, and %d began", len(calls), name, len(operations[name]))
		}
	}
}

// endedUnaided reports whether a job may have ended before it was to be cancelled.
func (c *checker) endedUnaided(job string) bool {
	i := slices.IndexFunc(c.Final.Events, func(e api.Event) bool { return e.Job == job && (e.Kind == "job.succeeded" || e.Kind == "job.failed") })
	return i >= 0 && !slices.ContainsFunc(c.Calls, func(call Call) bool {
		return call.Verb == Cancel && call.ID == job && call.To < c.seen[positionOf(c.Final.Events[i])].From
	})
}

func jobIDs(jobs []api.Job) (ids []string) {
	for _, j := range jobs {
		ids = append(ids, j.ID)
	}
	return ids
}

// oneWriter checks that only the server that took a term committed in it, each time on top of the last commit.
func (c *checker) oneWriter() {
	var leader string
	for i, h := range c.Heads {
		switch {
		case i == 0 || h.Term > c.Heads[i-1].Term:
			leader = h.Server
		case h.Server != leader:
			c.broken(1, "%s made commit %d after %s had taken term %d", h.Server, h.Commit, leader, h.Term)
		case h.Commit != c.Heads[i-1].Commit+1:
			c.broken(1, "%s made commit %d on top of commit %d", h.Server, h.Commit, c.Heads[i-1].Commit)
		}
	}
}

// unbrokenLog checks that there is one history, and that nothing that was read from it has gone.
func (c *checker) unbrokenLog() {
	for i := 1; i < len(c.Final.Events); i++ {
		e := c.Final.Events[i]
		switch before, now := positionOf(c.Final.Events[i-1]), positionOf(e); {
		case e.Kind == "restore.began":
			c.broken(1, "a new epoch began, although nothing was restored: %s", e.Message)
		case now.term < before.term:
			c.broken(1, "term %d committed %s after term %d had begun, in commit %d", now.term, e.Kind, before.term, now.commit)
		case now.commit < before.commit || now.seq != before.seq+1:
			c.broken(1, "event %d of commit %d follows event %d of commit %d", now.seq, now.commit, before.seq, before.commit)
		}
	}
	final := index(c.Final.Events, positionOf)
	for _, s := range c.Seen {
		if e := final[positionOf(s.Event)]; e.Kind != s.Kind || e.Message != s.Message {
			c.broken(1, "event %s was read at %s, and is gone: %s: %s", s.Cursor, s.To, s.Kind, s.Message)
		}
	}
}
