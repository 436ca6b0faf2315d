// Package kubernetes tests the executor, the guard and the shipped manifests on a real cluster.
//
// Tests that touch nodes or the API server are not parallel, so they have the cluster to themselves.
package kubernetes

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/test/rig"
)

const manifests = "../../deploy/kubernetes"

func TestMain(m *testing.M) {
	// These tests mostly wait for the kubelet, so more fit at once than there are cores.
	_ = flag.Set("test.parallel", "5")
	rig.Main(m)
}

// A site has a server, and an agent whose account has the shipped RBAC and no more.
type site struct {
	*rig.Site
	t             *testing.T
	k             *rig.Kubernetes // in the namespace of the agent's pods
	server, agent *rig.Process
	agentArgs     []string
}

var sites atomic.Int32

// start starts an executor or a guard, with rbac.yaml and any further manifests of that mode.
func start(t *testing.T, mode, settings string, further ...string) *site {
	t.Helper()
	k := rig.RealKubernetes(t)
	s := &site{Site: rig.New(t), t: t}

	// Renaming gives each test its own namespaces, account and roles.
	own := fmt.Sprint("test", sites.Add(1))
	files := []string{filepath.Join(manifests, "server", "namespace.yaml")}
	for _, name := range append([]string{"rbac.yaml"}, further...) {
		files = append(files, filepath.Join(manifests, mode, name))
	}
	var rbac string
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		rbac += "---\n" + strings.ReplaceAll(string(text), "ostler", own)
	}
	s.k, s.agentArgs = k.In(own+"-jobs"), []string{"--slots", "16"}
	if mode == "guard" {
		s.k, s.agentArgs = k.In(own+"-probes"), []string{"--watch"}
	}
	k.Pipe(rbac, "apply", "-f", "-")
	t.Cleanup(func() { clearPods(t, s.k) })
	s.k.Await("default", "{.metadata.name}", "serviceaccount", "default")

	s.server = s.Server(settings)
	s.agentArgs = append([]string{"agent", "--dir", s.Path("agent"), "--name", "cluster", "--join", s.Token("agent", ""),
		"--kubernetes", "--kubeconfig", k.In(own).Kubeconfig(own + "-" + mode), "--namespace", s.k.Namespace()}, s.agentArgs...)
	s.startAgent()
	s.awaitNode(rig.KubernetesNode, "is up", func(n api.Node) bool { return n.State == "up" })
	return s
}

func (s *site) startAgent() { s.agent = s.Start(s.agentArgs...).Ready() }

// clearPods empties a namespace, since a later test's guard would see its pods.
func clearPods(t *testing.T, k *rig.Kubernetes) {
	if t.Failed() {
		state, _ := k.Try("", "get", "pods,events", "-o", "wide")
		t.Logf("namespace %s:\n%s", k.Namespace(), state)
	}
	k.Kubectl("delete", "--raw", "/api/v1/namespaces/"+k.Namespace()+"/pods?gracePeriodSeconds=0")
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	if !rig.PollSlowly(holds) {
		t.Fatalf("gave up waiting until %s", what)
	}
}

func (s *site) awaitNode(name, what string, holds func(api.Node) bool) {
	s.t.Helper()
	await(s.t, name+" "+what, func() bool {
		return slices.ContainsFunc(rig.JSON[[]api.Node](s.Site, "node", "list"), func(n api.Node) bool { return n.Name == name && holds(n) })
	})
}

// submit submits a command that is not to be retried, and returns the job's id.
func (s *site) submit(command []string, flags ...string) string {
	s.t.Helper()
	return s.OK(slices.Concat([]string{"run", "--detach", "--no-retry", "--image", rig.Busybox}, flags, []string{"--"}, command)...)
}

// submitSpec is submit for a pod spec, in which IMAGE stands for busybox. It returns the job's name.
func (s *site) submitSpec(name, spec string) string {
	s.t.Helper()
	s.OK("apply", "-f", s.jobFile(name, spec))
	return name
}

func (s *site) jobFile(name, spec string) string {
	return s.Write(name+".yaml", fmt.Sprintf("{kind: Job, name: %s, retry: false, podSpec: %s}", name, strings.ReplaceAll(spec, "IMAGE", `"`+rig.Busybox+`"`)))
}

func sh(script string) []string { return []string{"sh", "-c", script} }

// idle stops when it is asked to, which a container's first process does not by default.
const idle = `trap "exit 143" TERM; while :; do sleep 600 & wait; done`

// held is a command that runs until release, and then exits with the given code.
func held(s *rig.Site, code int) []string {
	return append(sh(fmt.Sprintf(`trap "echo ended; exit %d" USR1; echo began; %s`, code, idle)), s.Path("held")+"/")
}

// release ends the site's held commands. It uses signals, since the API server may be down.
func (s *site) release() {
	s.t.Helper()
	await(s.t, "the held commands have ended", func() bool {
		found := rig.Processes(s.Path("held"))
		for pid := range found {
			_ = syscall.Kill(pid, syscall.SIGUSR1) // it may have just ended
		}
		return len(found) == 0
	})
}

// A run is api.Run as the command line prints it for a pod.
type run struct {
	api.Run
	Pod      string `json:"pod"`
	Returned any    `json:"returned"`
}

func (r run) label() string { return strings.TrimSuffix(r.Category+"/"+r.Subcategory, "/") }

func (s *site) runs(job string) []run {
	s.t.Helper()
	return rig.JSON[struct{ Runs []run }](s.Site, "job", "show", job).Runs
}

// onlyRun waits for a job to end, and returns its one run.
func (s *site) onlyRun(job string) run {
	s.t.Helper()
	s.Run("job", "wait", job)
	runs := s.runs(job)
	if len(runs) != 1 {
		s.t.Fatalf("job %s has the runs %+v, want one", job, runs)
	}
	return runs[0]
}

// runningPod waits until a job's pod runs and the server knows it, and returns its name.
func (s *site) runningPod(job string) string {
	s.t.Helper()
	var runs []run
	await(s.t, "the job has a pod", func() bool { runs = s.runs(job); return len(runs) > 0 && runs[0].Pod != "" })
	name := "ostler-" + runs[0].ID
	if want := s.k.Namespace() + "/" + name; runs[0].Pod != want {
		s.t.Fatalf("the pod is %s, want %s", runs[0].Pod, want)
	}
	s.k.Await("Running", "{.status.phase}", "pod", name)
	return name
}
