package paddles

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/test/rig"
)

const owner = "scheduled_alice@desk"

func archive(id int) string { return fmt.Sprintf("/archive/run/%d", id) }

// begin does what a dispatcher and a supervisor do for a job, up to its reimage.
func (c caller) begin(id int, name string) {
	c.t.Helper()
	c.lock(200, name, true, owner, archive(id))
	c.report("run", id, fmt.Sprintf(`"status": "waiting", "owner": %q, "targets": {"ubuntu@%s": "key"}`, owner, name))
}

func (c caller) runJob(id int, name, ending string) {
	c.t.Helper()
	c.begin(id, name)
	c.report("run", id, ending)
	c.report("run", id, `"status": "dead"`)
	c.lock(200, name, false, owner, archive(id))
}

func TestTheSupervisorMarksDownAfterAnsible(t *testing.T) {
	t.Parallel()
	l := newLab(t, 3, "")
	c := l.as("user", "teuthology")
	l.as("user", "alice").report("run", 1, `"status": "queued"`)
	c.must(200, "POST /nodes/lock_many/", `{"count": 2, "machine_type": "trial", "locked_by": %q, "description": %q}`, owner, archive(1))
	c.report("run", 1, `"status": "waiting", "targets": {"n1": "key", "n2": "key"}`)
	c.must(200, "PUT /nodes/n1/", `{"name": "n1", "os_type": "", "os_version": ""}`)
	const inventory = `{"name": "n1", "user": "ubuntu", "arch": "x86_64", "os_type": "ubuntu", "os_version": "24.04", "ssh_pub_key": "ssh-ed25519 K", "up": true}`
	c.must(200, "PUT /nodes/n1/", inventory)
	c.report("run", 1, `"status": "running"`)
	c.report("run", 1, `"success": false, "failure_reason": "a disk is missing"`)
	c.report("run", 1, `"status": "dead"`)

	c.must(200, "PUT /nodes/n1/", `{"up": false}`)
	c.must(200, "PUT /nodes/n1/", inventory)
	l.admin.must(200, "PUT /nodes/n1/", inventory)
	c.expect(node{"n1", archive(1), false, true, owner})
	if job := parse[struct{ Status string }](t, c.must(200, "GET /runs/run/jobs/1/", "")); job.Status != "fail" {
		t.Errorf("the job is %s", job.Status)
	}
	c.lock(200, "n1", false, owner, archive(1))
	c.expect(node{"n2", archive(1), true, true, owner})
	c.lock(200, "n2", false, owner, archive(1))
	const reason = "ansible failure: Wanted 2 disks"
	c.must(200, "PUT /nodes/n1/", `{"description": %q}`, reason)

	l.server.Stop()
	l.server = l.Server("")
	c.base, l.admin.base = l.Profile().URL+"/paddles", l.Profile().URL+"/paddles"
	if n := l.node("n1"); len(n.Holds) != 1 || n.Holds[0].Reason != reason || n.Holds[0].By != "teuthology" || n.Properties["os_version"] != "24.04" {
		t.Errorf("the node is %+v", n)
	}
	c.lock(403, "n1", true, owner, "")
	l.admin.lock(200, "n1", true, "root@desk", "repair")
	l.admin.lock(200, "n1", false, "root@desk", "")
	c.expect(node{Name: "n1", Description: reason})
	if reports := rig.JSON[[]api.Report](l.Site, "node", "reports", "n2"); len(reports) != 1 || reports[0].Status != "fail" || reports[0].Run == "" {
		t.Errorf("the reports are %+v", reports)
	}
	for _, kind := range []string{"node.down", "node.released", "node.changed", "report.received", "lease.asked"} {
		if !slices.ContainsFunc(l.Events(kind), func(e api.Event) bool { return e.Actor == "teuthology" }) {
			t.Errorf("no %s names the token's user", kind)
		}
	}
}

func TestTheSupervisorMarksDownAfterTenReimages(t *testing.T) {
	t.Parallel()
	l := newLab(t, 2, "")
	c := l.as("user", "teuthology")
	bare := c
	bare.base = l.Profile().URL
	for id := 1; id <= 10; id++ {
		c.begin(id, "n1")
		c.lock(200, "n1", false, owner, archive(id))
		c.report("run", id, `"status": "dead", "failure_reason": "Error reimaging machines: timed out"`)
		if jobs := bare.must(200, "GET /nodes/n1/jobs/?count=10", ""); strings.Count(jobs, "Error reimaging machines:") != id {
			t.Fatalf("after %d jobs: %s", id, jobs)
		}
	}
	c.begin(11, "n1") // another job gets in between
	c.must(200, "PUT /nodes/n1/", `{"up": false, "description": "reimage failed 10 times"}`)
	c.expect(node{"n1", archive(11), false, true, owner})
	c.lock(200, "n1", false, owner, archive(11))
	c.expect(node{Name: "n1", Description: "reimage failed 10 times"})

	c.runJob(12, "n2", `"status": "pass"`)
	c.must(403, "PUT /nodes/n2/", `{"up": false}`)
	c.must(200, "PUT /nodes/n1/", `{"up": true}`)
	c.must(200, "PUT /nodes/n1/", `{"up": false, "description": "again"}`) // free, but its job has just failed there
	bare.token = ""
	bare.must(401, "GET /nodes/n1/jobs/", "")
}

func TestReportsConvictNodesAsFarAsTheBrakeAllows(t *testing.T) {
	onBoth(t, func(t *testing.T, args ...string) {
		l := newLab(t, 6, "blame: {brake: {nodes: 1, percent: 0}}", args...)
		c, id := l.as("user", "teuthology"), 0
		for round := 0; l.node("n1").Verdict == nil || l.node("n2").Verdict == nil; round++ {
			if round == 30 {
				t.Fatal("two nodes that fail every job are not convicted")
			}
			for _, n := range parse[[]node](t, c.must(200, "GET /nodes/?up=1", "")) {
				if id++; n.Name <= "n2" {
					c.runJob(id, n.Name, `"status": "fail", "failure_reason": "broken"`)
				} else {
					c.runJob(id, n.Name, `"status": "pass"`)
				}
			}
		}
		down := parse[[]node](t, c.must(200, "GET /nodes/?up=0", ""))
		if len(down) != 1 || l.node(down[0].Name).Holds[0].Owner != "ledger" {
			t.Fatalf("down are %+v", down)
		}
		if runs := l.Node(down[0].Name).Convicting; len(runs) == 0 || runs[0].Blame != "node" || !strings.HasPrefix(runs[0].Report, "run/") {
			t.Errorf("it was convicted by %+v", runs)
		}

		c.lock(200, "n3", true, owner, "")
		c.must(403, "PUT /nodes/n3/", `{"up": false}`)
		if n := l.node("n3"); n.State != "suspect" {
			t.Errorf("beyond the brake, a tenant's word made a node %s", n.State)
		}
	})
}

func TestOldReportsAreRemoved(t *testing.T) {
	t.Parallel()
	l := newLab(t, 1, "retention: {history: 1s}")
	l.admin.report("run", 1, `"status": "fail", "targets": {"n1": "key"}`)
	rig.Eventually(t, "the report has gone", func() bool { return l.admin.must(200, "GET /nodes/n1/jobs/", "") == "[]\n" })
	l.admin.report("run", 1, `"status": "fail", "targets": {"n1": "key"}`)
}
