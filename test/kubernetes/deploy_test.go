package kubernetes

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/test/rig"
)

// It follows the manifests' README.
func TestRealKubernetesManifests(t *testing.T) {
	t.Parallel()
	archive := filepath.Join(t.TempDir(), "ostler.tar")
	k := rig.RealKubernetes(t)
	if out, err := exec.Command(manifests+"/make-image", archive).CombinedOutput(); err != nil {
		t.Fatalf("make-image: %v\n%s", err, out)
	}
	k.Load(archive)

	t.Run("executor", func(t *testing.T) {
		k := deploy(t, "executor")
		if out := k.Kubectl(inServer("run", "--name", "hello", "--timeout", "1m", "--image", rig.Busybox, "--", "echo", "hello")...); out != "hello" {
			t.Errorf("the job printed %q", out)
		}
		// The log is on the executor's volume, and the job on the server's.
		k.Kubectl("delete", "pods", "--all")
		resolveServer(t, k, "executor")
		await(t, "the log can be read again", func() bool { out, _ := k.Try("", inServer("job", "logs", "hello")...); return out == "hello" })
	})
	t.Run("guard", func(t *testing.T) {
		k := deploy(t, "guard")
		k.In("default").Kubectl("create", "job", "broken", "--image", rig.Busybox, "--", "false")
		defer k.In("default").Kubectl("delete", "job", "broken")
		await(t, "the guard has seen the job", func() bool {
			return strings.Contains(k.Kubectl(inServer("workload", "list", "-o", "json")...), `"default/Job/broken"`)
		})
	})
}

func inServer(args ...string) []string {
	return append([]string{"exec", "deploy/ostler-server", "--", "ostler"}, args...)
}

// deploy applies a mode's kustomization, and waits until its agent has joined.
func deploy(t *testing.T, mode string) *rig.Kubernetes {
	t.Helper()
	k := rig.RealKubernetes(t).In("ostler")
	k.AddVolume("ostler-server")
	k.AddVolume("ostler-" + mode)
	t.Cleanup(func() {
		if t.Failed() {
			state, _ := k.Try("", "get", "pods,pvc,events")
			logs, _ := k.Try("", "logs", "--prefix", "--tail", "50", "--ignore-errors", "-l", "app.kubernetes.io/name=ostler")
			t.Logf("%s\n%s", state, logs)
		}
		// Not the namespace, which takes long to go.
		k.Kubectl("delete", "deployments,pvc,secrets", "--all")
	})
	// Pod Security warns of a Deployment whose pods it would refuse.
	k.In("").Kubectl("apply", "--warnings-as-errors", "-k", filepath.Join(manifests, mode))
	k.Kubectl("rollout", "status", "--timeout", "90s", "deploy/ostler-server")
	token := k.Kubectl(inServer("token", "create", "--role", "agent")...)
	k.Pipe(token+"\n", "create", "secret", "generic", "ostler-join", "--from-file=token=/dev/stdin")
	resolveServer(t, k, mode)
	await(t, "the cluster's node is known", func() bool { return strings.Contains(k.Kubectl(inServer("node", "list")...), rig.KubernetesNode) })
	return k
}

// resolveServer stands in for DNS and kube-proxy: it gives the agent the Service's endpoint under the Service's name.
func resolveServer(t *testing.T, k *rig.Kubernetes, mode string) {
	t.Helper()
	var address string
	await(t, "the Service has an endpoint", func() bool {
		// A slice that has no endpoints has null for them, on which a JSONPath filter fails.
		address = strings.TrimSpace(k.Kubectl("get", "endpointslices", "-l", "kubernetes.io/service-name=ostler", "-o",
			"go-template={{range .items}}{{range .endpoints}}{{if .conditions.ready}}{{index .addresses 0}}{{end}}{{end}}{{end}}"))
		return address != ""
	})
	k.Kubectl("patch", "deployment", "ostler-"+mode, "--type", "merge", "-p",
		fmt.Sprintf(`{"spec": {"template": {"spec": {"hostAliases": [{"ip": %q, "hostnames": ["ostler.ostler.svc"]}]}}}}`, address))
	k.Kubectl("rollout", "status", "--timeout", "90s", "deploy/ostler-"+mode)
}
