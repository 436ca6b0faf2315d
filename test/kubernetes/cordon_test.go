package kubernetes

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/test/rig"
)

func (s *site) addNodes(names ...string) {
	s.t.Helper()
	s.k.AddNodes(names...)
	for _, name := range names {
		s.awaitHolds(name)
	}
}

func (s *site) awaitHolds(node string, owners ...string) {
	s.t.Helper()
	s.awaitNode(node, fmt.Sprint("has the holds ", owners), func(n api.Node) bool {
		return slices.EqualFunc(n.Holds, owners, func(h api.Hold, owner string) bool { return h.Owner == owner })
	})
}

const cordonedNodes = "{.items[?(@.spec.unschedulable==true)].metadata.name}"

// awaitCordon waits until the node, and no other, is cordoned by ostler, and returns the reason given.
func (s *site) awaitCordon(node string) string {
	s.t.Helper()
	s.k.Await(node, cordonedNodes, "nodes")
	if s.k.Get("{.metadata.annotations.ostler/hold}", "node", node) == "" {
		s.t.Errorf("%s is cordoned, and names no hold", node)
	}
	s.k.In("default").Await("OstlerCordoned", "{.items[*].reason}", "events", "--field-selector", "reason=OstlerCordoned,involvedObject.name="+node)
	return s.k.Get("{.metadata.annotations.ostler/reason}", "node", node)
}

// awaitUncordon waits until neither Kubernetes nor ostler has anything against the node.
func (s *site) awaitUncordon(node string) {
	s.t.Helper()
	s.k.Await("", "{.spec.unschedulable}{.metadata.annotations.ostler/hold}{.metadata.annotations.ostler/reason}", "node", node)
	s.awaitHolds(node)
}

func TestRealKubernetesCordon(t *testing.T) {
	s := start(t, "executor", "kubernetes: {cordon: true}", "cordon.yaml")
	s.addNodes("ours", "theirs")

	s.OK("node", "down", "ours", "--reason", "new fan")
	if reason := s.awaitCordon("ours"); !strings.Contains(reason, "new fan") {
		t.Errorf("the cordon's reason is %q", reason)
	}

	s.k.Kubectl("cordon", "theirs")
	s.awaitHolds("theirs", "cordon")
	s.Run("node", "up", "theirs")
	// The second order is carried out after the first would have been.
	s.OK("node", "up", "ours")
	s.awaitUncordon("ours")
	if got := s.k.Get(cordonedNodes, "nodes"); got != "theirs" {
		t.Errorf("the cordoned nodes are %q, want someone else's cordon to stay", got)
	}
	s.awaitHolds("theirs", "cordon")

	s.k.Kubectl("uncordon", "theirs")
	s.awaitHolds("theirs")
}

// A tenant is somebody else's namespace, with Jobs whose pods the test makes.
type tenant struct {
	t      *testing.T
	k      *rig.Kubernetes
	uids   map[string]string // of the Jobs, by name
	rounds int
}

func newTenant(s *site, jobs ...string) *tenant {
	w := &tenant{t: s.t, k: s.k.In(s.k.Namespace() + "-tenant"), uids: make(map[string]string)}
	w.k.Kubectl("create", "namespace", w.k.Namespace())
	s.t.Cleanup(func() { clearPods(s.t, w.k) })
	for _, job := range jobs {
		// The owner must exist, or its pods are collected. managedBy keeps the Job controller away.
		w.uids[job] = w.k.Pipe(fmt.Sprintf(`{"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": %q}, "spec": {"managedBy": "example.com/test",
			"template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": %q}]}}}}`, job, rig.Busybox),
			"create", "-f", "-", "-o", "jsonpath={.metadata.uid}")
	}
	w.k.Await("default", "{.metadata.name}", "serviceaccount", "default")
	return w
}

// round ends one pod of each job on each node. On the real node the pods really run.
func (w *tenant) round(jobs, nodes []string, fails func(job, node string) bool) {
	w.t.Helper()
	w.rounds++
	type pod struct {
		name, node, phase, reason string
		code                      int
	}
	var pods []pod
	var specs, statuses strings.Builder
	for _, job := range jobs {
		for _, node := range nodes {
			p := pod{fmt.Sprintf("%s-%s-%d", job, node, w.rounds), node, "Succeeded", "Completed", 0}
			if fails(job, node) {
				p.phase, p.reason, p.code = "Failed", "Error", 1
			}
			pods = append(pods, p)
			fmt.Fprintf(&specs, `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": %q,
				"ownerReferences": [{"apiVersion": "batch/v1", "kind": "Job", "name": %q, "uid": %q, "controller": true}]},
				"spec": {"nodeName": %q, "restartPolicy": "Never", "containers": [{"name": "main", "image": %q, "command": ["sh", "-c", "exit %d"]}]}}`,
				p.name, job, w.uids[job], node, rig.Busybox, p.code)
		}
	}
	began := time.Now().UTC().Format(time.RFC3339)
	w.k.Pipe(specs.String(), "create", "--validate=false", "-f", "-")
	for _, p := range pods {
		if p.node == rig.KubernetesNode {
			w.k.Await(p.phase, "{.status.phase}", "pod", p.name)
			continue
		}
		fmt.Fprintf(&statuses, `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": %q}, "status": {"phase": %q, "startTime": %q,
			"containerStatuses": [{"name": "main", "image": %q, "imageID": "", "ready": false, "restartCount": 0,
				"state": {"terminated": {"exitCode": %d, "reason": %q, "startedAt": %[3]q, "finishedAt": %[7]q}}}]}}`,
			p.name, p.phase, began, rig.Busybox, p.code, p.reason, time.Now().UTC().Format(time.RFC3339))
	}
	w.k.Pipe(statuses.String(), "apply", "--server-side", "--force-conflicts", "--validate=false", "--subresource", "status", "-f", "-")
}

// untilConvicted plays rounds until the site convicts a node.
func (w *tenant) untilConvicted(s *site, jobs, nodes []string, fails func(job, node string) bool) {
	w.t.Helper()
	await(w.t, "a node is convicted", func() bool {
		w.round(jobs, nodes, fails)
		return len(s.Events("node.convicted")) > 0
	})
}

type workload struct {
	Name, Cluster     string
	Succeeded, Failed int
}

func TestRealKubernetesGuard(t *testing.T) {
	s := start(t, "guard", "blame: {coolDown: 1h}", "cordon.yaml")
	nodes, sound := []string{"node1", "node2", "node3", "node4"}, []string{"etl", "report", "train"}
	s.addNodes(nodes...)
	w := newTenant(s, append(sound, "poison")...)

	for range 5 {
		w.round([]string{"etl", "poison"}, nodes, func(job, _ string) bool { return job == "poison" })
	}
	await(t, "every ending is counted", func() bool {
		got := rig.JSON[[]workload](s.Site, "workload", "list")
		return slices.Contains(got, workload{w.k.Namespace() + "/Job/poison", "cluster", 0, 20}) &&
			slices.Contains(got, workload{w.k.Namespace() + "/Job/etl", "cluster", 20, 0})
	})
	if events := s.Events("node.convicted"); len(events) > 0 {
		t.Fatalf("a Job that fails everywhere gave %+v", events)
	}

	w.untilConvicted(s, sound, nodes, func(_, node string) bool { return node == "node3" })
	if got := s.k.Get(cordonedNodes, "nodes"); got != "" {
		t.Fatalf("it cordoned %s before it was told to", got)
	}
	s.OK("config", "reload", s.Write("site.yaml", "{blame: {coolDown: 1h}, kubernetes: {cordon: true}}"))
	if reason := s.awaitCordon("node3"); !strings.Contains(reason, "failed") {
		t.Errorf("the cordon's reason is %q", reason)
	}
	if events := s.Events("node.convicted"); len(events) != 1 {
		t.Errorf("the convictions are %+v, want one", events)
	}

	// A person's uncordon stands.
	s.k.Kubectl("uncordon", "node3")
	s.awaitUncordon("node3")
}

// The real node is the one that fails, so that a kubelet runs the probe.
func TestRealKubernetesProbe(t *testing.T) {
	s := start(t, "guard", "", "cordon.yaml")
	t.Cleanup(func() { s.k.Kubectl("uncordon", rig.KubernetesNode) })
	t.Cleanup(func() {
		s.agent.Stop()
		s.k.Kubectl("annotate", "node", rig.KubernetesNode, "ostler/hold-", "ostler/reason-")
	})
	probe, _ := json.Marshal(held(s.Site, 0)) // strings cannot fail
	s.OK("config", "reload", s.Write("site.yaml",
		fmt.Sprintf(`{blame: {coolDown: 1s}, kubernetes: {cordon: true, probe: {image: %q, command: %s, timeout: 2m}}}`, rig.Busybox, probe)))
	peers, jobs := []string{"peer1", "peer2", "peer3"}, []string{"etl", "report", "train"}
	s.addNodes(peers...)

	newTenant(s, jobs...).untilConvicted(s, jobs, append(peers, rig.KubernetesNode), func(_, node string) bool { return node == rig.KubernetesNode })
	s.k.Await(rig.KubernetesNode+" Running", "{.items[*].spec.nodeName} {.items[*].status.phase}", "pods", "-l", "ostler/probe")
	s.awaitCordon(rig.KubernetesNode) // still, since the probe has not passed

	s.release()
	s.awaitUncordon(rig.KubernetesNode)
	s.k.Await("", "{.items[*].metadata.name}", "pods", "-l", "ostler/probe")
}

// Nothing starts or ends on the sound nodes: their pods only stay ready.
func TestRealKubernetesCrashLoops(t *testing.T) {
	s := start(t, "guard", "{blame: {coolDown: 1h}, kubernetes: {cordon: true}}", "cordon.yaml")
	nodes, apps := []string{"host1", "host2", "host3", "host4"}, []string{"cart", "search", "web"}
	s.addNodes(nodes...)
	each := func(apps, nodes []string, format string, args ...any) (all string) {
		for _, app := range apps {
			for _, node := range nodes {
				all += fmt.Sprintf(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "%s-%s", "generateName": "%[1]s-"}, `, app, node) +
					strings.ReplaceAll(fmt.Sprintf(format, args...), "NODE", node) + "}"
			}
		}
		return all
	}
	set := func(apps, nodes []string, ready string, restarts int, state string) {
		s.k.Pipe(each(apps, nodes, `"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": %q, "lastTransitionTime": %q}],
			"containerStatuses": [{"name": "main", "image": "app", "imageID": "", "ready": false, "restartCount": %d, "state": %s}]}`,
			ready, time.Now().UTC().Format(time.RFC3339), restarts, state), "apply", "--server-side", "--force-conflicts", "--validate=false", "--subresource", "status", "-f", "-")
	}
	const crashed = `{"terminated": {"exitCode": 1, "reason": "Error"}}`
	s.k.Pipe(each(apps, nodes, `"spec": {"nodeName": "NODE", "containers": [{"name": "main", "image": "app"}]}`), "create", "--validate=false", "-f", "-")
	set(apps, nodes, "True", 0, `{"running": {}}`)

	const restarts = 15
	for i := range restarts {
		set(apps[:1], []string{"host2"}, "False", i, crashed)
	}
	await(t, "every crash is counted", func() bool {
		return slices.ContainsFunc(rig.JSON[[]workload](s.Site, "workload", "list"), func(w workload) bool { return w.Failed == restarts })
	})
	for i := 0; len(s.Events("node.convicted")) == 0; i++ {
		if set(apps, []string{"host3"}, "False", i, crashed); i == restarts {
			break
		}
	}
	s.awaitCordon("host3")
	if events := s.Events("node.convicted"); len(events) != 1 {
		t.Errorf("the convictions are %+v, want none for one pod's crash loop", events)
	}
}
