package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/test/rig"
	"github.com/ostler-fleet/ostler/test/virt"
)

// An auditor makes writes as ann, and strikes each off the list of routes once it has left an event with her name.
type auditor struct {
	*cloud
	token string
	left  map[string]string // routes, by their operations' ids
}

func newAuditor(c *cloud) *auditor {
	a := &auditor{cloud: c, token: c.Token("admin", "ann"), left: make(map[string]string)}
	var document struct {
		Paths map[string]map[string]struct{ OperationID string }
	}
	_, text := request(c.t, http.MethodGet, c.Profile().URL+api.Prefix+"/openapi.json", a.token, "")
	if err := json.Unmarshal(text, &document); err != nil {
		c.t.Fatal(err)
	}
	for path, operations := range document.Paths {
		for method, op := range operations {
			if method != "get" {
				a.left[op.OperationID] = strings.ToUpper(method) + " " + path
			}
		}
	}
	return a
}

// run runs a command that uses a route, and returns what it printed.
func (a *auditor) run(operation, kind string, args ...string) string {
	a.t.Helper()
	c := a.Client()
	before := eventsSince(a.t, c, "").Next
	r := a.With("OSTLER_TOKEN=" + a.token).Run(args...)
	events := eventsSince(a.t, c, before).Events
	if !slices.ContainsFunc(events, func(e api.Event) bool { return e.Kind == kind && e.Actor == "ann" }) {
		a.t.Fatalf("ostler %s left no %s by ann: %+v\n%+v", args, kind, r, events)
	}
	delete(a.left, operation)
	return strings.TrimSpace(r.Stdout)
}

func (a *auditor) line(operation, kind, line string) string {
	a.t.Helper()
	return a.run(operation, kind, strings.Fields(line)...)
}

func TestEveryActionIsAnEventWithItsActor(t *testing.T) {
	c, hosts := newFakeCloud(t)
	a := newAuditor(c)
	// The first needs a standby, and is checked with those. The rest change nothing that anyone sees, and an agent is no person.
	for _, operation := range []string{"forget-server", "try-rules", "create-sign-in-link", "send-input", "enrol-agent"} {
		delete(a.left, operation)
	}
	// Work is admin's where it can be, so that an event which names the owner does not pass.
	a.onSite()
	a.onNodes()
	a.onWork()
	a.onSecrets()
	a.onVMs(hosts["h1"])
	a.onRestore()
	if len(a.left) > 0 {
		t.Errorf("nothing shows that these leave an event with a name: %v", a.left)
	}
}

func (a *auditor) onSite() {
	dead := newReceiver(a.t, a.Site, nil)
	dead.down()
	a.Write("more.yaml", vmSettings+"lab: {reimage: {trial: {command: ['true']}}}\nwebhooks:"+dead.setting("ops", "format: slack, events: [token.*]"))
	a.line("reload-config", "config.loaded", "config reload more.yaml")
	var token api.NewToken
	_ = json.Unmarshal([]byte(a.line("create-token", "token.created", "token create --role viewer -o json")), &token)
	a.line("revoke-token", "token.revoked", "token revoke "+token.ID)
	a.line("test-webhook", "webhook.tested", "webhook test ops")
	awaitWebhook(a.t, a.Site, "failing", 2)
	a.line("skip-webhook-event", "webhook.skipped", "webhook skip ops")

	for _, applied := range [][2]string{
		{"flavor.created", "{kind: Flavor, name: small, cpu: 1}"},
		{"retry-policy.created", "{kind: RetryPolicy, name: patient, retryLimit: 1, defaultAction: Retry}"},
		{"node.added", "{kind: Node, name: runner, runner: true}"},
		{"job.submitted", "{kind: Job, command: ['true']}"},
	} {
		a.run("apply", applied[0], "apply", "-f", a.Write("applied.yaml", applied[1]))
	}
	a.line("remove-flavor", "flavor.removed", "flavor remove small")
	a.run("apply", "queue.created", "apply", "-f", a.Write("queue.yaml", "{kind: Queue, name: ml}"))
	a.line("remove-queue", "queue.removed", "queue remove ml")
	a.line("remove-retry-policy", "retry-policy.removed", "retry-policy remove patient")
}

func (a *auditor) onNodes() {
	a.line("add-node", "node.added", "node add m1 --resource-class trial")
	a.run("set-node", "node.changed", "node", "set", "m1", "--power-command", "echo on")
	a.Write("nodes.csv", "name,resource_class\nm2,trial\n")
	a.line("import-nodes", "node.added", "node import nodes.csv")
	a.line("mark-down", "node.down", "node down m1 --reason broken")
	a.line("bring-up", "node.up", "node up m1")
	a.line("bring-up", "node.cleared", "node up m1")
	a.line("remove-node", "node.removed", "node remove m2")

	runner := a.Agent("runner", 1)
	a.line("power", "operation.began", "node power on m1")
	a.line("reimage", "operation.began", "node reimage m1")
	runner.Stop()
	waiting := a.Start("node", "reimage", "m1")
	rig.Eventually(a.t, "a reimage waits for the runner", func() bool { return len(a.Events("operation.began")) == 3 })
	a.line("free-node", "operation.stopping", "node free m1 --force")
	waiting.Wait()
	a.line("revoke-node", "node.revoked", "node revoke runner")

	var lease api.Lease
	_ = json.Unmarshal([]byte(a.line("take-lease", "lease.asked", "lease take --resource-class trial -o json")), &lease)
	a.line("renew-lease", "lease.renewed", "lease renew --ttl 1h "+lease.ID)
	a.line("release-lease", "node.released", "lease release "+lease.ID)
}

func (a *auditor) onWork() {
	a.line("submit-job", "job.submitted", "run --detach true")
	job := a.Submit("true")
	a.line("cancel-job", "job.cancelling", "job cancel "+job)
	a.line("retry-job", "job.submitted", "job retry "+job)

	agent := a.Agent("n1", 2)
	piped := a.With("OSTLER_TOKEN="+a.token).Start("run", "--", "sh", "-c", "echo x; sleep 1000")
	rig.Eventually(a.t, "ann's output is passed on", func() bool {
		return slices.ContainsFunc(a.Events("job.streaming"), func(e api.Event) bool { return e.Actor == "ann" })
	})
	piped.Stop()
	delete(a.left, "stream-output")

	a.Write("app.yaml", "{kind: Service, name: app, roles: [{name: r, placement: strict, command: [sleep, '1000']}]}")
	a.OK("apply", "-f", "app.yaml", "--wait")
	a.Write("app.yaml", "{kind: Service, name: app, roles: [{name: r, placement: strict, command: [sleep, '1001']}]}")
	a.line("apply", "service.changed", "apply -f app.yaml")
	a.line("scale-service", "service.scaled", "service scale app r 2")
	a.line("restart-service", "service.restarting", "service restart app")
	a.line("stop-service", "service.stopping", "service stop app")
	a.line("release-instance", "instance.released", "service release app r 0")
	a.line("start-service", "service.starting", "service start app")
	a.line("delete-service", "service.deleting", "service delete app")
	agent.Stop()
}

func (a *auditor) onSecrets() {
	a.line("set-secret", "secret.set", "secret set key value")
	a.line("share-secret", "secret.shared", "secret share key everyone")
	_ = os.Remove(a.Path("home/secret.key"))
	a.line("reset-secret-key", "secret.key-reset", "secret reset-key --force")
	a.line("remove-secret", "secret.removed", "secret remove key")
}

func (a *auditor) onVMs(h1 *virt.Hypervisor) {
	a.line("send-file", "file.sent", "image add one base.img")
	a.line("add-image", "image.added", "image add two base.img")
	a.line("remove-image", "image.removed", "image remove one")
	a.line("create-volume", "volume.created", "volume create data --size 1Mi")
	a.line("delete-volume", "volume.deleted", "volume delete data")
	a.line("boot-vm", "vm.began", "vm boot hers --image base --memory 64Mi")
	a.do("boot web --image base --memory 64Mi --on h1")
	a.line("act-on-vm", "vm.began", "vm stop web")

	a.Write("pause", "before export")
	a.OK("vm", "snapshot", "web", "copy", "--detach")
	rig.Eventually(a.t, "the snapshot is under way", func() bool { return exists(a.Path("pause.reached")) })
	a.line("act-on-vm", "vm.cancelling", "vm cancel web --detach")
	_ = os.Remove(a.Path("pause.reached"))

	h1.AddForeign("old", fleet.Resources{CPU: fleet.Core, Memory: 64 * fleet.MiB})
	rig.Eventually(a.t, "the domain is seen", func() bool { return strings.Contains(a.OK("vm", "list", "--unmanaged"), "old") })
	a.line("adopt-domain", "vm.adopted", "vm adopt h1 old")
}

func (a *auditor) onRestore() {
	job := a.Submit("true")
	a.line("", "backup.taken", "backup site.backup")
	restore(a.t, a.Site, a.server, "site.backup")
	a.line("decide-doubt", "restore.decided", "restore abandon "+job)
	a.line("finish-restore", "restore.finished", "restore finish --force")
}
