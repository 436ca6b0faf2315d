package ironic

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/ostler-fleet/ostler/api"
)

func TestOnlyAvailableNodesAreGivenOut(t *testing.T) {
	s := start(t, "")
	ann, bob := s.as("user", "ann"), s.as("user", "bob")
	s.want(201, `POST /nodes {"name":"n1","driver":"ipmi","resource_class":"gold","driver_info":{"ipmi_address":"127.0.0.1","ipmi_password":"pw"}}`, `"******"`)
	s.want(202, `PUT /nodes/n1/maintenance {"reason":"fan"}`)
	s.want(202, `DELETE /nodes/n1/maintenance`)
	s.Refused("n1 is down", "lease", "take", "--resource-class", "gold")
	s.want(202, `PUT /nodes/n1/states/provision {"target":"manage"}`)
	s.want(202, `PUT /nodes/n1/states/provision {"target":"provide"}`)
	s.want(409, `PUT /nodes/n1/states/provision {"target":"active"}`, "no runner")
	s.want(409, `PUT /nodes/n1/states/power {"target":"power on"}`, "no runner")
	s.as("viewer", "eve").want(403, `POST /allocations {"resource_class":"gold"}`)
	ann.want(201, `POST /allocations {"resource_class":"gold","name":"a"}`)
	ann.want(200, `PATCH /nodes/n1 [{"op":"add","path":"/instance_info/os_type","value":"debian"}]`, `"driver_info":{}`)
	ann.want(403, `PATCH /nodes/n1 [{"op":"add","path":"/resource_class","value":"x"}]`)
	bob.want(403, `DELETE /allocations/a`)
	s.OK("lease", "release", s.Node("n1").Lease.ID)
	ann.want(404, `GET /allocations/a`)
	ann.want(200, `GET /nodes/n1`, `"instance_uuid":null`, `"instance_info":{}`)
}

func TestBringingUpDoesNotProvide(t *testing.T) {
	s := start(t, "")
	s.want(201, `POST /nodes {"name":"n1","driver":"fake-hardware"}`)
	s.OK("node", "down", "n1", "--reason", "fan")
	if status, reply := s.paddles("PUT", "/nodes/n1/", `{"up":true}`); status != http.StatusForbidden {
		t.Errorf("paddles' answer is %d %s", status, reply)
	}
	s.OK("node", "up", "n1")
	s.want(200, "GET /nodes/n1", `"maintenance":false`, `"provision_state":"enroll"`)
	s.Refused("--provide", "node", "up", "n1")
	s.OK("node", "up", "n1", "--provide")
	s.want(200, "GET /nodes/n1", `"provision_state":"available"`)
}

func TestNoOtherAPILiftsSeveralHolds(t *testing.T) {
	s := start(t, "")
	s.OK("node", "add", "n1")
	s.OK("node", "down", "n1", "--reason", "awaiting RMA")
	s.want(202, `PUT /nodes/n1/maintenance {"reason":"firmware"}`)
	s.want(409, `DELETE /nodes/n1/maintenance`, "awaiting RMA", "ostler node up n1 --reason")
	s.want(409, `PATCH /nodes/n1 [{"op":"replace","path":"/maintenance","value":false},{"op":"add","path":"/extra/rack","value":"r1"}]`)
	s.want(200, "GET /nodes/n1", `"extra":{}`)
	status, reply := s.paddles("PUT", "/nodes/n1/", `{"up":true}`)
	if holds := s.Node("n1").Holds; status != http.StatusForbidden || len(holds) != 2 {
		t.Errorf("paddles' answer is %d %s, and the holds are %+v", status, reply, holds)
	}
	s.OK("node", "up", "n1", "--reason", "firmware")
	s.want(202, `DELETE /nodes/n1/maintenance`)
	s.want(200, "GET /nodes/n1", `"maintenance":false`)
}

func TestAPatchLeavesTheRest(t *testing.T) {
	s := start(t, "")
	s.OK("apply", "-f", s.Write("n1.yaml", `{kind: Node, name: n1, properties: {cpus: 4}, capabilities: {nics: ["a;b", "c:d"]}, power: {command: ["true"]}}`))
	before := s.OK("node", "export")
	s.want(200, `PATCH /nodes/n1 [{"op":"add","path":"/extra/rack","value":"r1"}]`)
	if after := s.OK("node", "export"); after != before {
		t.Errorf("the inventory is:\n%s\nwant:\n%s", after, before)
	}
}

func TestDeploymentIsAReimage(t *testing.T) {
	s := start(t, `lab: {reimage: {gold: {command: [sh, -c, 'test "$OSTLER_OS" = debian || exit 64']}}}`)
	s.Agent("runner", 2)
	s.OK("node", "set", "runner", "--runner")
	s.OK("node", "add", "n1", "--resource-class", "gold", "--power-command", `["sh", "-c", "echo on"]`)
	s.want(202, `PUT /nodes/n1/states/provision {"target":"active"}`)
	s.await("/nodes/n1", `"deploy failed"`)
	s.want(200, `PATCH /nodes/n1 [{"op":"add","path":"/instance_info/os_type","value":"debian"}]`)
	s.want(202, `PUT /nodes/n1/states/provision {"target":"active"}`)
	s.await("/nodes/n1", `"provision_state":"active"`)
	s.want(202, `PUT /nodes/n1/states/power {"target":"power on"}`)
	s.await("/nodes/n1", `"power_state":"power on"`)
	s.want(202, `PUT /nodes/n1/states/provision {"target":"deleted"}`)
	if lease := s.Node("n1").Lease; lease != nil {
		t.Errorf("an undeployed node has the lease %+v", lease)
	}
}

func TestImport(t *testing.T) {
	s := start(t, "")
	const file = "testdata/nodes.json"
	for _, want := range []string{"created", "unchanged"} {
		if out := s.OK("node", "import", absolute(t, file)); strings.Count(out, want) != 3 {
			t.Errorf("want three nodes %s:\n%s", want, out)
		}
	}
	s.want(200, "GET /nodes/node-1", `"provision_state":"active"`, `"cpus":4`, `"allocation_uuid":"00000000-0000-4000-8000-0000000000a1"`)
	s.want(200, "GET /nodes/node-2", `"maintenance_reason":"bad disk"`)
	s.want(200, "GET /nodes/00000000-0000-4000-8000-000000000003", `"name":null`, `"provision_state":"enroll"`)
	s.Refused("node-1 is leased", "lease", "take", "--resource-class", "gold")
}

func TestImportingAgain(t *testing.T) {
	s := start(t, "")
	const listing = `[{"UUID": "00000000-0000-4000-8000-00000000000%d", "Name": "n1", "Driver": "ipmi", "Maintenance": false, "Provisioning State": %q, "Instance UUID": %q}]`
	const instance = "00000000-0000-4000-8000-0000000000b1"
	take := func(id int, state, instance string) {
		s.OK("node", "import", s.Write("nodes.json", fmt.Sprintf(listing, id, state, instance)))
	}
	take(1, "enroll", "")
	s.OK("node", "up", "n1", "--provide")
	take(1, "enroll", "")
	s.want(200, "GET /nodes/n1", `"provision_state":"available"`)

	s.want(200, `PATCH /nodes/n1 [{"op":"add","path":"/resource_class","value":"gold"}]`)
	s.want(201, `POST /allocations {"resource_class":"gold","name":"a"}`)
	take(2, "available", "")
	s.want(204, `DELETE /allocations/a`)
	s.want(200, "GET /nodes/n1", `"instance_uuid":null`)

	take(2, "available", instance)
	take(2, "active", instance)
	s.want(200, "GET /nodes/n1", `"provision_state":"active"`, instance)

	s.OK("node", "import", s.Write("nodes.json", strings.Replace(fmt.Sprintf(listing, 2, "active", instance), "n1", "renamed", 1)))
	if s.want(200, "GET /nodes/renamed", instance); s.Node("n1").Lease == nil {
		t.Error("a node that was renamed there has lost its lease")
	}
}

// paddles sends a request to the paddles API.
func (s site) paddles(method, path, body string) (int, string) {
	s.endpoint = strings.TrimSuffix(s.endpoint, "/baremetal") + "/paddles"
	return s.send(method, path, "", body)
}

func TestThreeAPIsShareTheNodes(t *testing.T) {
	s := start(t, "")
	c := s.Client()
	const nodes = 9
	for i := range nodes {
		if _, err := c.ImportNodes(t.Context(), api.Import{Nodes: []api.NodeEntry{{Name: fmt.Sprint("n", i), NodeChange: api.NodeChange{ResourceClass: new("gold")}}}}); err != nil {
			t.Fatal(err)
		}
	}
	s.OK("node", "down", "n0", "--reason", "fan")
	s.want(202, `PUT /nodes/n1/maintenance {"reason":"fan"}`)
	s.paddles("PUT", "/nodes/n2/", `{"up":false}`)
	for _, name := range []string{"n0", "n1", "n2"} {
		s.want(200, "GET /nodes/"+name, `"maintenance":true`)
		if _, reply := s.paddles("GET", "/nodes/"+name+"/", ""); parse[struct{ Up bool }](reply).Up || s.Node(name).State != "down" {
			t.Errorf("%s is not down everywhere: %s", name, reply)
		}
	}
	won := make(chan string, 3*nodes)
	var clients sync.WaitGroup
	for i := range nodes {
		clients.Go(func() {
			if l, err := c.TakeLease(t.Context(), api.LeaseRequest{ResourceClass: "gold"}); err == nil {
				won <- l.Nodes[0]
			}
		})
		clients.Go(func() {
			if status, reply := s.paddles("POST", "/nodes/lock_many/", `{"count":1,"machine_type":"gold","locked_by":"root@lab","description":"x"}`); status == http.StatusOK {
				won <- parse[[]struct{ Name string }](reply)[0].Name
			}
		})
		clients.Go(func() {
			s.send("POST", "/v1/allocations", "latest", fmt.Sprintf(`{"resource_class":"gold","name":"a%d"}`, i))
			_, reply := s.send("GET", fmt.Sprint("/v1/allocations/a", i), "latest", "")
			if id := parse[struct {
				Node string `json:"node_uuid"`
			}](reply).Node; id != "" {
				_, reply = s.send("GET", "/v1/nodes/"+id, "latest", "")
				won <- parse[struct{ Name string }](reply).Name
			}
		})
	}
	clients.Wait()
	close(won)
	owned := make(map[string]bool)
	for name := range won {
		if owned[name] || name < "n3" {
			t.Errorf("%s was given out twice, or while it was down", name)
		}
		owned[name] = true
	}
	if s.want(200, "GET /nodes?associated=false&maintenance=false", `"nodes":[]`); len(owned) != nodes-3 {
		t.Errorf("given out: %v", owned)
	}
}
