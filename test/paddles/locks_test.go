package paddles

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/test/rig"
)

func TestTheTokenDecides(t *testing.T) {
	t.Parallel()
	l := newLab(t, 4, "")
	alice, bob, viewer, joiner := l.as("user", "alice"), l.as("user", "bob"), l.as("viewer", "vera"), l.as("agent", "")
	stranger := caller{t, alice.base, "wrong"}
	alice.begin(1, "n1")
	l.admin.must(200, "PUT /nodes/n3/", `{"up": false, "description": "fan"}`)
	mine := fmt.Sprintf(`"locked_by": %q, "description": %q`, owner, archive(1))
	for _, tt := range []struct {
		by          caller
		status      int
		route, body string
	}{
		{stranger, 401, "GET /nodes/", ""},
		{stranger, 403, "PUT /nodes/n1/lock/", `{"locked": false, ` + mine + `}`},
		{joiner, 403, "GET /nodes/", ""},
		{viewer, 200, "GET /nodes/", ""},
		{viewer, 403, "PUT /nodes/n2/lock/", `{"locked": true, "locked_by": "v"}`},
		{viewer, 403, "POST /runs/run/jobs/", `{"job_id": "5"}`},
		{bob, 403, "PUT /nodes/n1/lock/", `{"locked": true, ` + mine + `}`},
		{bob, 403, "PUT /nodes/n1/lock/", `{"locked": false, ` + mine + `}`},
		{bob, 403, "POST /nodes/unlock_many/", `{"names": ["n1"], "locked_by": "` + owner + `"}`},
		{bob, 403, "PUT /nodes/n1/", `{"locked_by": "bob"}`},
		{bob, 403, "PUT /nodes/n1/", `{"locked": false}`},
		{bob, 403, "PUT /nodes/n1/", `{"description": "mine"}`},
		{bob, 403, "PUT /nodes/n1/", `{"os_type": "x"}`},
		{bob, 403, "PUT /nodes/n1/", `{"up": false}`},
		{bob, 403, "PUT /runs/run/jobs/1/", `{"status": "fail"}`},
		{bob, 200, "POST /runs/lies/jobs/", `{"job_id": 1, "status": "fail", "targets": {"n1": "k", "n2": "k"}}`},
		{bob, 403, "PUT /nodes/n2/", `{"up": false}`},
		{bob, 403, "PUT /nodes/n3/", `{"up": true}`},
		{bob, 403, "PUT /nodes/n3/", `{"description": "fine"}`},
		{bob, 403, "POST /nodes/", `{"name": "n9"}`},
		{bob, 403, "DELETE /nodes/n2/", ""},
		{alice, 403, "PUT /nodes/n1/", `{"machine_type": "gold", "up": false}`},
		{alice, 400, "PUT /nodes/n1/", `{"up": false, "locked_by": "` + strings.Repeat("x", 300) + `"}`},
		{alice, 400, "PUT /runs/run/jobs/1/", `{"status": "odd"}`},
		{l.admin, 403, "DELETE /nodes/n1/", ""},
	} {
		tt.by.must(tt.status, tt.route, "%s", tt.body)
	}
	viewer.expect(node{"n1", archive(1), true, true, owner})
	viewer.expect(node{Name: "n3", Description: "fan"})
	if jobs := viewer.must(200, "GET /nodes/n2/jobs/", ""); jobs != "[]\n" || len(l.Events("run.failed")) > 0 {
		t.Errorf("a report counts against a node that its user never had: %s", jobs)
	}
	l.admin.lock(200, "n1", false, owner, "")
}

func TestManyAreAllOrNone(t *testing.T) {
	onBoth(t, func(t *testing.T, args ...string) {
		l := newLab(t, 7, "", args...)
		var holders sync.Map
		var clients sync.WaitGroup
		for i := range 4 {
			c := l.as("user", fmt.Sprint("u", i))
			clients.Go(func() {
				for range 10 {
					c.takeAndReturn(&holders)
				}
			})
		}
		clients.Wait()

		alice, bob := l.as("user", "alice"), l.as("user", "bob")
		alice.lock(200, "n1", true, "same", "")
		alice.lock(200, "n2", true, "same", "")
		bob.lock(200, "n3", true, "same", "")
		alice.must(403, "POST /nodes/unlock_many/", `{"names": ["n1", "n2", "n3"], "locked_by": "same"}`)
		alice.must(503, "POST /nodes/lock_many/", `{"count": 5, "machine_type": "trial", "locked_by": "a", "description": null}`)
		if locked := parse[[]node](t, alice.must(200, "GET /nodes/?locked=1", "")); len(locked) != 3 {
			t.Errorf("locked are %+v", locked)
		}
		alice.must(200, "POST /nodes/unlock_many/", `{"names": ["n1", "n2"], "locked_by": "same"}`)
	})
}

func (c caller) takeAndReturn(holders *sync.Map) {
	status, reply := c.send("POST /nodes/lock_many/", `{"count": 3, "machine_type": "trial", "locked_by": "x", "description": null}`)
	var nodes []node
	if status == 503 {
		return
	} else if json.Unmarshal([]byte(reply), &nodes) != nil || len(nodes) != 3 {
		c.t.Errorf("lock_many: %d %s", status, reply)
		return
	}
	for _, n := range nodes {
		if _, taken := holders.LoadOrStore(n.Name, true); taken {
			c.t.Errorf("%s has two owners", n.Name)
		}
	}
	for _, n := range nodes {
		c.send("GET /nodes/"+n.Name+"/", "")
		holders.Delete(n.Name)
		if status, reply := c.send("PUT /nodes/"+n.Name+"/lock/", `{"locked": false, "locked_by": "x"}`); status != 200 {
			c.t.Errorf("unlock: %d %s", status, reply)
		}
	}
}

func TestALockIsALease(t *testing.T) {
	t.Parallel()
	l := newLab(t, 4, "paddles: {domain: lab.test}")
	taken := rig.JSON[api.Lease](l.Site, "lease", "take", "n1", "n2", "n3", "n4", "--holder", "ann@desk", "--description", "all")
	l.admin.must(200, "PUT /nodes/n1.lab.test/", `{"description": "one"}`)
	l.OK("lease", "release", taken.ID, "--node", "n2", "--node", "n1") // which has left it
	l.admin.lock(200, "n3.lab.test", false, "ann@desk", "all")
	l.server.Stop()
	l.server = l.Server("")
	c := l.as("viewer", "vera")
	c.expect(node{"n1.lab.test", "one", true, true, "ann@desk"})
	c.expect(node{Name: "n2.lab.test", Up: true})
	c.expect(node{Name: "n3.lab.test", Up: true})
	c.expect(node{"n4.lab.test", "all", true, true, "ann@desk"})
	c.must(404, "GET /nodes/n1.other.test/", "")
	if list := l.OK("lease", "list"); strings.Count(list, "for ann@desk") != 2 {
		t.Errorf("the leases are:\n%s", list)
	}
}
