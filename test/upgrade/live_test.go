package upgrade

import (
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/test/rig"
	"github.com/ostler-fleet/ostler/test/virt"
)

// Nothing in a fixture may expire, or it would change with the day on which it is opened.
const (
	settings = `
retention: {history: 36000d}
lab: {reimage: {gold: {command: [sh, -c, 'echo done > $OSTLER_ARCHIVE/log']}}}
vms: {accelerator: qemu, network: {bridge: br0, subnet: 10.0.0.0/24, gateway: 10.0.0.1}}
webhooks: [{name: ops, url: 'http://hooks.invalid/', format: slack, events: [brake.engaged]}]
`
	resources = `
{kind: Flavor, name: big, resources: {gold: 1}, capabilities: {boot_mode: uefi}}
---
{kind: RetryPolicy, name: slow, retryLimit: 2, defaultAction: Retry, backoff: {initial: 30000d, max: 30000d}}
---
{kind: Flavor, name: late, cpu: 100m, traits: [LATE]}
---
{kind: Node, name: late, traits: [LATE]}
---
{kind: Node, name: runner, runner: true}
---
{kind: Node, name: m1, resource_class: gold, address: m1.example, traits: [SSD], capabilities: {boot_mode: uefi}}
---
{kind: Node, name: m2, resource_class: gold}
---
{kind: Node, name: m3, properties: {cpus: 4}}
`
	serviceResources = `
{kind: Queue, name: ml, weight: 2}
---
{kind: Service, name: app, roles: [{name: web, count: 2, ports: [http], secrets: [key], command: [sleep, '1000']}]}
`
)

// A life is a site that is being given a record of every kind.
type life struct {
	*rig.Site
	t      *testing.T
	agents []*rig.Process
	bulk   string
	paths  []string // that tell of them
}

func (l *life) do(lines ...string) {
	l.t.Helper()
	for _, line := range lines {
		l.OK(strings.Fields(line)...)
	}
}

func (l *life) agent(name string, slots int, flags ...string) {
	l.agents = append(l.agents, l.Agent(name, slots, flags...))
}

func (l *life) submit(script string, flags ...string) string {
	id := l.Submit(script, flags...)
	l.paths = append(l.paths, "/jobs/"+id, "/jobs/"+id+"/runs")
	return id
}

// post uses another program's API.
func (l *life) post(path, body string) {
	req, err := http.NewRequestWithContext(l.t.Context(), http.MethodPost, l.Profile().URL+path, strings.NewReader(body))
	check(l.t, err)
	req.Header.Set("Authorization", "Bearer "+l.Profile().Token)
	req.Header.Set("X-OpenStack-Ironic-API-Version", "latest")
	resp, err := http.DefaultClient.Do(req)
	check(l.t, err)
	defer resp.Body.Close()
	if reply, _ := io.ReadAll(resp.Body); resp.StatusCode >= http.StatusMultipleChoices {
		l.t.Fatalf("POST %s: %s", path, reply)
	}
}

// queue submits a job that waits for the node named late, and needs no folder of this machine.
func (l *life) queue(script string, flags ...string) string {
	return l.OK(slices.Concat([]string{"run", "--detach", "--flavor", "late"}, flags, []string{"--", "sh", "-c", script})...)
}

// live fills a site, loses its machines in the middle of their work, and returns the routes that tell of its records.
func live(t *testing.T, s *rig.Site, m *manifest) []string {
	l := &life{Site: s, t: t, paths: []string{"/nodes", "/nodes/n1", "/jobs", "/leases", "/flavors", "/retry-policies", "/tokens", "/config"}}
	server := l.restored()
	l.jobsAndLeases()
	l.otherKinds()
	m.Queued = l.queue("test $KEY = value && echo kept", "--secret", "key")
	server.Stop()
	for _, agent := range l.agents {
		agent.Kill()
	}
	rig.Eventually(t, "its processes have ended", func() bool {
		left := rig.Processes(s.Dir)
		for pid := range left {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		return len(left) == 0
	})
	// Its runs were only to make the ledger take a snapshot.
	s.Exec(`DELETE FROM runs WHERE work = $1`, l.bulk)
	s.Exec(`DELETE FROM events WHERE work = $1 AND run <> ''`, l.bulk)
	db, events := s.SQL(), 0
	check(t, db.QueryRow(`SELECT COUNT(*) FROM events`).Scan(&events), db.Close())
	return append(l.paths, "/events?after=0&limit="+strconv.Itoa(events))
}

// restored returns the server of a site that is in its second epoch, and in restore mode.
func (l *life) restored() *rig.Process {
	server := l.Server(settings)
	l.do("node add doubted", "backup site.backup")
	server.Stop()
	check(l.t, os.RemoveAll(l.Path("home")))
	l.do("restore site.backup")
	return l.Server("")
}

// jobsAndLeases makes nodes, jobs in each state, and leases.
func (l *life) jobsAndLeases() {
	l.OK("apply", "-f", l.Write("resources.yaml", resources))
	l.agent("n1", 8)
	l.agent("runner", 1)
	l.bulk = l.Ended(l.Submit("true", "--array", "2100")).ID
	l.do("node set m2 --power-command true", "node reimage m1", "token create --role user --name ann",
		"node down m3 --reason broken", "lease take m2 --description kept")
	l.do("lease release " + rig.JSON[api.Lease](l.Site, "lease", "take", "--flavor", "big").ID)
	l.Ended(l.submit("true", "--array", "3", "--name", "array", "--env", "A=é"))
	l.Ended(l.submit(`printf 'no such disk\0\377'; exit 3`, "--no-retry"))
	l.do("job cancel " + l.submit("true", "--flavor", "late"))
	again, open := l.submit("exit 1", "--retry-policy", "slow"), l.submit("sleep 1000", "--memory", "64Mi")
	rig.Eventually(l.t, "one job waits to go again, and one runs", func() bool {
		runs := l.Job(again).Runs
		return len(runs) == 1 && runs[0].State == api.Failed && l.Job(open).State == api.Running
	})
}

// otherKinds makes secrets, services, VMs, and the records of other programs' APIs.
func (l *life) otherKinds() {
	l.paths = append(l.paths, "/restore", "/secrets", "/queues", "/services", "/services/app", "/vms", "/vms/web", "/images", "/volumes", "/webhooks")
	l.do("secret set key value", "secret share key ann", "web")
	l.OK("apply", "--wait", "-f", l.Write("resources.yaml", serviceResources))
	check(l.t, os.Mkdir(l.Path("input"), 0o755))
	l.Write("input/a", "a")
	id := l.OK("run", "--detach", "--queue", "ml", "--input", "input", "--output-path", "b", "--", "cp", "a", "b")
	l.paths = append(l.paths, "/jobs/"+l.Ended(id).ID+"/runs")

	l.post("/paddles/runs/suite/jobs/", `{"job_id": "1", "status": "fail", "failure_reason": "a test failed", "targets": {"ubuntu@m1": "key"}}`)
	l.post("/baremetal/v1/chassis", `{"description": "rack"}`)
	l.post("/baremetal/v1/nodes", `{"name": "enrolled", "driver": "fake-hardware", "resource_class": "silver", "extra": {"a": 1}}`)
	l.post("/baremetal/v1/allocations", `{"name": "unmet", "resource_class": "silver"}`)
	l.paths = append(l.paths, "/nodes/enrolled", "/reports")

	l.agent("gpu", 1, "--gpus", "2")
	l.Ended(l.submit("true", "--gpus", "1"))
	l.do("node revoke gpu")
	l.agent("h1", 1, "--libvirt", virt.New(l.t).URI())
	l.Write("base.img", "any bytes")
	l.do("image add base base.img", "volume create data --size 1Mi", "vm boot web --image base --memory 64Mi", "vm boot off --image base --memory 64Mi", "vm stop off")
}
