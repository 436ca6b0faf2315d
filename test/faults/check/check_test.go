package check

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

const s = time.Second

// commit appends events to the log as one commit, which a client sees within a second of the given moment.
func (h *History) commit(at Moment, events ...api.Event) {
	last := position{term: 1}
	if n := len(h.Final.Events); n > 0 {
		last = positionOf(h.Final.Events[n-1])
	}
	for i, e := range events {
		if e.Kind == "server.started" {
			last.term++
		}
		e.Cursor, e.At = fmt.Sprintf("site-e-%d-%d-%d", last.term, last.commit+1, last.seq+1+i), time.Unix(0, 0).Add(at)
		h.Final.Events, h.Seen = append(h.Final.Events, e), append(h.Seen, Seen{Event: e, Span: Span{at - s, at + s}})
	}
}

// job adds an acknowledged job, whose one run begins on w1 and succeeds.
func (h *History) job(id string, at Moment) {
	h.Calls = append(h.Calls, Call{Verb: Submit, Name: "name-" + id, ID: id, NoRetry: true, Span: Span{at, at + s}})
	h.Final.Jobs = append(h.Final.Jobs, api.Job{ID: id, Name: "name-" + id})
	h.Marks = append(h.Marks, Mark{At: at + 2*s, Run: "run-" + id, Node: "w1", Job: id, What: Began}, Mark{At: at + 3*s, Run: "run-" + id, What: Ended, Detail: "0"})
	h.Final.Runs = append(h.Final.Runs, api.Run{ID: "run-" + id, Job: id, Node: "w1", State: api.Succeeded, ExitCode: new(0)})
}

// lease adds what a client knows of a lease.
func (h *History) lease(id, node string, take, release Moment) {
	h.Calls = append(h.Calls, Call{Verb: Take, ID: id, Nodes: []string{node}, Span: Span{take, take + s}}, Call{Verb: Release, ID: id, Span: Span{release, release + s}})
	h.Final.Leases = append(h.Final.Leases, api.Lease{ID: id, Nodes: []string{node}, State: "released"})
}

func down(node, actor, reason string) api.Event {
	return api.Event{Kind: "node.down", Node: node, Actor: actor, Message: reason}
}

func up(node, actor, reason string) api.Event {
	return api.Event{Kind: "node.up", Node: node, Actor: actor, Message: "lifted the hold by somebody: " + reason}
}

// expire has the first job's run given up at 100 s, after its node was last heard at the given moment.
func (h *History) expire(heard Moment) {
	h.Final.Runs[0].State, h.Final.Runs[0].Subcategory = api.Failed, "lease-expired"
	h.commit(100*s, api.Event{Kind: "run.failed", Run: "run-a", Node: "w1", Subcategory: "lease-expired"})
	h.Seen[len(h.Seen)-1].Heard = heard
	h.commit(110*s, api.Event{Kind: "run.late", Run: "run-a"})
}

// sound returns a history that keeps every promise. A person has w1 down from 20 s to 30 s.
func sound() History {
	h := History{Grace: 10 * s, Lease: 5 * s, Brake: 1}
	h.commit(0, api.Event{Kind: "server.started"})
	h.job("a", 1*s)
	h.lease("l", "m1", 10*s, 20*s)
	h.Calls = append(h.Calls,
		Call{Verb: Down, Name: "fan", Nodes: []string{"w1"}, Span: Span{19 * s, 20 * s}},
		Call{Verb: Inspect, Holds: []string{"fan"}, Nodes: []string{"w1"}, Span: Span{25 * s, 26 * s}},
		Call{Verb: Up, Nodes: []string{"w1"}, Span: Span{30 * s, 31 * s}},
		Call{Verb: Scale, By: 1, Got: 1},
		Call{Verb: Operate, Name: "vm"})
	h.commit(20*s, down("w1", "admin", "fan"))
	h.commit(30*s, up("w1", "admin", "fan"))
	h.commit(31*s, api.Event{Kind: "vm.began", VM: "vm", Actor: "admin"})
	vm := api.VM{Name: "vm", UUID: "u", Node: "h1", State: "active", PowerState: "RUNNING"}
	guest, foreign := Guest{Node: "h1", UUID: "u", Power: fleet.PowerRunning, Boot: "b", Disk: "d"}, Guest{Node: "h2", UUID: "f", Boot: "c"}
	h.Sightings = []Sighting{{Action: "live-migrate", Succeeded: true, VM: vm, Guests: []Guest{guest}, Wrote: "d", Boot: "b"}}
	h.Final.VMs, h.Final.Guests, h.Final.Foreign, h.Final.Scaled = []api.VM{vm}, []Guest{guest, foreign}, []Guest{foreign}, 1
	h.Final.Nodes = []api.Node{{Name: "w1", ResourceClass: new("w")}, {Name: "w2", ResourceClass: new("w")}, {Name: "m1"}}
	return h
}

func (h *History) call(verb Verb) *Call {
	return &h.Calls[slices.IndexFunc(h.Calls, func(c Call) bool { return c.Verb == verb })]
}

func TestPromises(t *testing.T) {
	leased := api.Event{Kind: "node.leased", Node: "m1", Message: "to somebody"}
	released := api.Event{Kind: "node.released", Node: "m1", Job: "a"}
	condemned := Mark{Run: "run-a", Job: "a", What: Condemned, Detail: "m1"}
	brokenRun := api.Event{Kind: "run.failed", Node: "w1", Category: BrokenCategory}
	started := api.Event{Kind: "server.started"}
	for _, tt := range []struct {
		name   string
		change func(*History)
		want   string // part of the one violation; "" for none
	}{
		{"a sound history", func(*History) {}, ""},

		{"a job is lost", func(h *History) { h.Final.Jobs = nil }, "1: job name-a was acknowledged"},
		{"a job is submitted twice", func(h *History) { h.Final.Jobs = append(h.Final.Jobs, api.Job{ID: "b", Name: "name-a"}) }, `has it as ["a" "b"]`},
		{"a lease changes its node", func(h *History) { h.Final.Leases[0].Nodes = []string{"m2"} }, "1: lease l was acknowledged"},
		{"a release is lost", func(h *History) { h.Final.Leases[0].State = "active" }, "1: the release of lease l"},
		{"a release finds no lease", func(h *History) { h.call(Release).Refusal = "no such lease" }, "1: release l was refused"},
		{"a lease is refused", func(h *History) { h.Calls = append(h.Calls, Call{Verb: Take, Refusal: "none is free"}) }, ""},
		{"a hold is placed twice", func(h *History) { h.commit(40*s, down("w1", "admin", "fan")) }, "1: hold \"fan\" was acknowledged"},
		{"a lifted hold is back", func(h *History) { h.Final.Nodes[0].Holds = []api.Hold{{Reason: "fan"}} }, "1: hold \"fan\" on w1 is still there"},
		{"a scaling is made twice", func(h *History) { h.call(Scale).Got, h.Final.Scaled = 2, 2 }, "1: a role of 0 was scaled by 1"},
		{"the last scaling is lost", func(h *History) { h.Final.Scaled = 0 }, "1: a role was last scaled"},
		{"a cancelling is lost", func(h *History) {
			h.Calls = append(h.Calls, Call{Verb: Cancel, ID: "a", Span: Span{2 * s, 3 * s}})
			h.commit(40*s, api.Event{Kind: "job.succeeded", Job: "a"})
		}, "1: the cancelling of job a"},
		{"a job ends before it is cancelled", func(h *History) {
			h.Calls = append(h.Calls, Call{Verb: Cancel, ID: "a", Span: Span{40 * s, 41 * s}})
			h.commit(40*s, api.Event{Kind: "job.succeeded", Job: "a"})
		}, ""},
		{"a VM's operation is lost", func(h *History) { h.Calls = append(h.Calls, Call{Verb: Operate, Name: "vm"}) }, "1: 2 operations on VM vm"},
		{"an operation has no effect", func(h *History) { h.Sightings[0].Action = "pause" }, "1: pause of VM vm succeeded"},
		{"a domain has no record", func(h *History) { h.Final.VMs = nil }, "1: h1 has domain u"},
		{"an event that was read is gone", func(h *History) { h.Seen[1].Message = "another" }, "1: event site-e-2-2-2 was read"},
		{"a deposed leader commits", func(h *History) { h.Final.Events = append(h.Final.Events, api.Event{Cursor: "site-e-1-5-5"}) }, "1: term 1 committed"},
		{"a commit's number goes back", func(h *History) { h.Final.Events = append(h.Final.Events, api.Event{Cursor: "site-e-2-3-5"}) }, "1: event 5 of commit 3"},
		{"an event is missing", func(h *History) { h.Final.Events = append(h.Final.Events, api.Event{Cursor: "site-e-2-6-6"}) }, "1: event 6 of commit 6"},
		{"an epoch begins", func(h *History) { h.commit(40*s, api.Event{Kind: "restore.began"}) }, "1: a new epoch"},
		{"a standby takes over", func(h *History) { h.Heads = []Head{{"s1", 1, 7}, {"s2", 2, 7}, {"s2", 2, 8}} }, ""},
		{"a deposed leader moves the head", func(h *History) { h.Heads = []Head{{"s1", 1, 7}, {"s2", 2, 7}, {"s1", 2, 8}} }, "1: s1 made commit 8 after s2"},
		{"the head goes back", func(h *History) { h.Heads = []Head{{"s1", 1, 7}, {"s1", 1, 7}} }, "1: s1 made commit 7 on top"},

		{"two clients have one node", func(h *History) { h.lease("twin", "m1", 12*s, 15*s) }, "2: lease l had m1"},
		{"a node changes hands before a release is answered", func(h *History) { h.lease("next", "m1", 19*s, 25*s) }, ""},
		{"the log leases a node twice", func(h *History) { h.commit(40*s, leased, leased) }, "2: m1 was leased"},
		{"the log leases a node that is down", func(h *History) { h.commit(40*s, down("m1", "admin", "psu"), leased) }, "2: m1 was down"},
		{"a lease gets a node that is down", func(h *History) { h.lease("x", "w1", 22*s, 24*s) }, "2: lease x was given w1"},
		{"a lease races a hold", func(h *History) { h.lease("x", "w1", 19*s+s/2, 24*s) }, ""},
		{"a job gets a node that is down", func(h *History) { h.job("b", 22*s) }, "2: run run-b was given w1"},
		{"a run that was assigned before a hold begins under it", func(h *History) { h.job("b", 19*s) }, ""},
		{"a job gets a leased node", func(h *History) { h.lease("x", "w1", 40*s, 50*s); h.job("b", 42*s) }, "2: run run-b was given w1"},
		{"a job gets a convicted node", func(h *History) {
			h.commit(40*s, down("w1", "", "bad"))
			h.commit(50*s, up("w1", "", "bad"))
			h.job("b", 42*s)
		}, "2: run run-b was given w1"},

		{"a run starts twice", func(h *History) { h.Marks = append(h.Marks, h.Marks[0]) }, "3: run run-a started again"},
		{"a run starts that was never committed", func(h *History) { h.Final.Runs = nil }, "3: run run-a started on w1"},
		{"a task is retried against its word", func(h *History) { h.job("b", 40*s); h.Marks[2].Job = "a" }, "3: task  of job a may not be retried"},
		{"a task is retried", func(h *History) { h.job("b", 40*s); h.Marks[2].Job, h.Calls[0].NoRetry = "a", false }, ""},
		{"a singleton has a twin", func(h *History) { h.Marks = append(h.Marks, Mark{What: Twin}) }, "3: singleton"},
		{"a result never arrives", func(h *History) { h.Final.Runs[0].State = api.Running }, "3: the result of run run-a"},
		{"a result is wrong", func(h *History) { h.Marks[1].Detail = "3" }, "3: run run-a exited with 3"},
		{"a job succeeds without its tasks", func(h *History) { h.Final.Jobs[0].State, h.Final.Jobs[0].Tasks.Total = api.Succeeded, 2 }, "3: job a succeeded"},
		{"a run is lost with its agent", func(h *History) {
			h.Final.Runs[0].Subcategory = "pod-missing"
			h.Faults = []Fault{{"kill-agent", "w1", Span{4 * s, 4 * s}}, {KillKeeper, "w2", Span{4 * s, 4 * s}}, {KillKeeper, "w1", Span{s, s}}}
		}, "3: run run-a was lost"},
		{"a run is lost with its keeper", func(h *History) {
			h.Final.Runs[0].Subcategory, h.Faults = "pod-missing", []Fault{{KillKeeper, "w1", Span{4 * s, 4 * s}}}
		}, ""},
		{"a keeper is killed as it starts a run", func(h *History) {
			h.Final.Runs[0].Subcategory, h.Marks[0].Detail, h.Faults = "pod-missing", Orphan, []Fault{{KillKeeper, "w1", Span{2 * s, 2 * s}}}
		}, ""},
		{"a run begins without a keeper before any is killed", func(h *History) {
			h.Marks[0].Detail, h.Faults = Orphan, []Fault{{KillKeeper, "w2", Span{2 * s, 2 * s}}, {KillKeeper, "w1", Span{4 * s, 4 * s}}}
		}, "3: run run-a began without a keeper"},
		{"a run begins without a keeper long after one was killed", func(h *History) {
			h.Marks[0].Detail, h.Faults = Orphan, []Fault{{KillKeeper, "w1", Span{-time.Minute, -time.Minute}}}
		}, "3: run run-a began without a keeper"},
		{"a late result is lost", func(h *History) { h.Final.Runs[0].Subcategory = "lease-expired" }, "3: run run-a was given up and ended"},
		{"a VM runs twice", func(h *History) {
			h.Sightings[0].Guests = append(h.Sightings[0].Guests, Guest{Power: fleet.PowerRunning})
		}, "3: after live-migrate"},

		{"a hold comes with its verdict", func(h *History) {
			h.commit(40*s, brokenRun, down("w1", "", "bad"))
			h.commit(41*s, brokenRun)
		}, ""},
		{"a hold comes after its verdict", func(h *History) { h.commit(40*s, brokenRun); h.commit(41*s, down("w1", "", "bad")) }, "4: commit 5 has run.failed"},
		{"the brake excuses a hold", func(h *History) {
			h.commit(40*s, brokenRun, api.Event{Kind: "brake.engaged", Node: "w1"})
			h.commit(41*s, brokenRun)
		}, ""},
		{"a hold comes with its release", func(h *History) {
			h.Marks = append(h.Marks, condemned)
			h.commit(40*s, down("m1", "", "ansible failure: no disk"), released)
		}, ""},
		{"a hold comes after its release", func(h *History) {
			h.Marks = append(h.Marks, condemned)
			h.commit(40*s, released)
			h.commit(41*s, down("m1", "", "ansible failure: no disk"))
		}, "4: job a found m1 broken"},

		{"a run has a token", func(h *History) { h.Marks = append(h.Marks, Mark{What: Credentials}) }, "5: run  was given"},
		{"a run is cut short", func(h *History) { h.Marks = h.Marks[:1] }, "5: run run-a on w1 did not reach its end"},
		{"an instance is stopped", func(h *History) { h.Final.Runs[0].State, h.Final.Runs[0].Instance = api.Cancelled, "steady/0" }, "5: run run-a on w1 was stopped"},
		{"an instance is scaled away", func(h *History) { h.Final.Runs[0].State, h.Final.Runs[0].Instance = api.Cancelled, ScaledRole+"/0" }, ""},
		{"a live migration reboots its guest", func(h *History) { h.Sightings[0].Boot = "older" }, "5: live-migrate cost VM vm"},

		{"a run is given up after the grace period", func(h *History) { h.expire(90 * s) }, ""},
		{"a run is given up within it", func(h *History) { h.expire(95 * s) }, "6: run run-a was given up when"},
		{"a new term does not restart it", func(h *History) { h.commit(99*s, started); h.expire(50 * s) }, "6: run run-a was given up 1s into"},
		{"a term's clock goes back", func(h *History) {
			h.commit(99*s, started)
			h.expire(50 * s)
			h.Faults = []Fault{{ServerBack, "s1", Span{100 * s, 100 * s}}}
		}, ""},
		{"a foreign guest is restarted", func(h *History) { h.Final.Guests[1].Boot = "newer" }, "6: domain f on h2"},
		{"a disk goes back", func(h *History) { h.Sightings[0].Wrote = "newer" }, "6: after live-migrate, the disk"},
		{"a domain is destroyed", func(h *History) { h.Sightings[0].Guests = nil }, "6: after live-migrate, VM vm is active"},
		{"a VM is not as it is said to be", func(h *History) { h.Final.Guests[0].Power = fleet.PowerShutdown }, "6: VM vm is said to be RUNNING"},

		{"a person's hold vanishes", func(h *History) { h.call(Inspect).Holds = nil }, "7: hold \"fan\" on w1 is gone"},
		{"a leader that has slept does not show it", func(h *History) {
			h.call(Inspect).Holds, h.Faults = nil, []Fault{{Suspend, "s1", Span{10 * s, 24 * s}}}
		}, ""},
		{"it is gone at the end", func(h *History) { h.call(Up).Nodes = []string{"w2"} }, "7: hold \"fan\" on w1 is gone"},
		{"automation lifts it", func(h *History) { h.Final.Events[2].Actor = "" }, "7: automation lifted"},
		{"the brake fails", func(h *History) { h.commit(40*s, down("w1", "", "bad"), down("w2", "", "bad")) }, "7: job outcomes hold 2"},
		{"people need no brake", func(h *History) { h.commit(40*s, down("w1", "", "bad"), down("w2", "admin", "psu")) }, ""},
	} {
		t.Run(tt.name, func(t *testing.T) {
			h := sound()
			tt.change(&h)
			got := Promises(h)
			if tt.want == "" && len(got) > 0 || tt.want != "" && (len(got) != 1 || !strings.Contains(got[0].String(), tt.want)) {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}

func TestASiteThatDidLittleProvesNothing(t *testing.T) {
	h := sound()
	h.Faults = make([]Fault, 200)
	for _, c := range Progress(h) {
		if enough := c.What == "events read as they came"; (c.Got >= c.Least) != enough {
			t.Errorf("%s, with a least of %d", c, c.Least)
		}
	}
}
