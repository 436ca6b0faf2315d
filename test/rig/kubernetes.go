package rig

import (
	"bufio"
	"cmp"
	_ "embed" // for the script
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

//go:embed kubernetes/local-k8s
var localK8s []byte

// What the cluster has from the start.
const (
	KubernetesNode = "local-k8s"
	Busybox        = "localhost/busybox:local"
)

// steward brings the cluster up, and takes it down when its input closes, so even after a panic or kill -9.
// Only the programs are in the cache, so that several test binaries can each have a cluster.
const steward = `
set -eu
dir=$1 cache=$2
export LOCAL_K8S_DIR=$dir
trap '' PIPE
trap '"$dir/local-k8s" down && rm -rf --one-file-system "$dir" || exit 1' EXIT
mkdir -p "$(dirname "$cache")"
LOCAL_K8S_DIR=$cache flock --close "$cache.lock" "$dir/local-k8s" install >&2
touch "$dir/.local-k8s"
ln -s "$cache/tools" "$dir/tools"
"$dir/local-k8s" up >&2 || { tail -n 10 "$dir"/run/log/*.log >&2; exit 1; }
echo up
cat >/dev/null
`

// shared is the test binary's one cluster.
var shared cluster

type cluster struct {
	once    sync.Once
	err     error
	dir     string
	cmd     *exec.Cmd
	hold    io.Closer
	printed buffer
}

func (c *cluster) up() error {
	cache, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	if cache, err = filepath.Abs(cmp.Or(os.Getenv("LOCAL_K8S_DIR"), filepath.Join(cache, "ostler-ci", "k8s"))); err != nil {
		return err
	}
	if c.dir, err = os.MkdirTemp("/tmp", "ostler-k8s-"); err != nil {
		return err
	}
	cmd := exec.Command("bash", "-c", steward, "steward", c.dir, cache)
	cmd.Stderr = &c.printed
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // it must outlive a Ctrl-C
	hold, inErr := cmd.StdinPipe()
	answers, outErr := cmd.StdoutPipe()
	if err = errors.Join(inErr, outErr, os.WriteFile(filepath.Join(c.dir, "local-k8s"), localK8s, 0o700)); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(c.dir))
	}
	if _, err := bufio.NewReader(answers).ReadString('\n'); err != nil {
		return fmt.Errorf("%w\n%s", cmd.Wait(), c.printed.String())
	}
	c.cmd, c.hold = cmd, hold
	return nil
}

func (c *cluster) down() error {
	if c.cmd == nil {
		return nil
	}
	if err := errors.Join(c.hold.Close(), c.cmd.Wait()); err != nil {
		return fmt.Errorf("take down the cluster in %s: %w\n%s", c.dir, err, c.printed.String())
	}
	return nil
}

// A Kubernetes is a test's hold on a real cluster of one node, which has no way out, no DNS and no kube-proxy.
// All of a binary's tests share it, so those that touch nodes or the API server must not be parallel.
type Kubernetes struct {
	t         testing.TB
	dir       string
	namespace string
}

// RealKubernetes returns the cluster, which the first call starts. That is slow, so it skips the test unless it has been asked for.
func RealKubernetes(t testing.TB) *Kubernetes {
	t.Helper()
	if os.Getenv("OSTLER_TEST_KUBERNETES") == "" {
		t.Skip("tests of real Kubernetes run only when OSTLER_TEST_KUBERNETES is set")
	}
	Require(t, os.Geteuid() == 0, "root")
	shared.once.Do(func() { shared.err = shared.up() })
	Require(t, shared.err == nil, fmt.Sprintf("a cluster, which did not start: %v", shared.err))
	return &Kubernetes{t: t, dir: shared.dir}
}

// In returns the cluster with another namespace as kubectl's default.
func (k *Kubernetes) In(namespace string) *Kubernetes {
	return &Kubernetes{t: k.t, dir: k.dir, namespace: namespace}
}

// Namespace returns kubectl's default.
func (k *Kubernetes) Namespace() string { return k.namespace }

// Try runs kubectl as the cluster's admin, and returns what it printed, trimmed.
func (k *Kubernetes) Try(input string, args ...string) (string, error) {
	cmd := exec.Command(k.dir+"/tools/conda/bin/kubectl",
		append([]string{"--kubeconfig", k.dir + "/run/kubeconfig", "--cache-dir", k.dir + "/run/cache", "--namespace", k.namespace}, args...)...)
	var stdout, stderr strings.Builder
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &stdout, &stderr
	err := cmd.Start()
	if err == nil {
		defer time.AfterFunc(2*patience, func() { _ = cmd.Process.Kill() }).Stop()
		err = cmd.Wait()
	}
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w\n%s", strings.Join(args, " "), err, &stderr)
	}
	return strings.TrimSpace(stdout.String()), err
}

// Kubectl is Try for a command that must succeed.
func (k *Kubernetes) Kubectl(args ...string) string {
	k.t.Helper()
	return k.Pipe("", args...)
}

// Pipe is Kubectl with an input.
func (k *Kubernetes) Pipe(input string, args ...string) string {
	k.t.Helper()
	out, err := k.Try(input, args...)
	if err != nil {
		k.t.Fatal(err)
	}
	return out
}

// Get returns what a JSONPath template makes of the objects that args name.
func (k *Kubernetes) Get(template string, args ...string) string {
	k.t.Helper()
	return k.Kubectl(append([]string{"get", "--ignore-not-found", "-o", "jsonpath=" + template}, args...)...)
}

// Await waits until Get returns what is wanted.
func (k *Kubernetes) Await(want, template string, args ...string) {
	k.t.Helper()
	var got string
	if !PollSlowly(func() bool { got = k.Get(template, args...); return got == want }) {
		k.t.Fatalf("gave up waiting until %s of %s is %q: it is %q", template, args, want, got)
	}
}

// PollSlowly is Poll for a condition that starts a program, and would starve the cluster at Poll's pace.
func PollSlowly(holds func() bool) bool {
	return Poll(func() bool {
		if holds() {
			return true
		}
		time.Sleep(300 * time.Millisecond)
		return false
	})
}

// Kubeconfig returns the path of a kubeconfig for a service account of the namespace.
func (k *Kubernetes) Kubeconfig(account string) string {
	k.t.Helper()
	server := k.Kubectl("config", "view", "-o", "jsonpath={.clusters[0].cluster.server}")
	path := filepath.Join(k.t.TempDir(), "kubeconfig")
	text := fmt.Sprintf(`{"apiVersion": "v1", "kind": "Config", "current-context": "test",
		"contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
		"clusters": [{"name": "test", "cluster": {"server": %q, "certificate-authority": %q}}],
		"users": [{"name": "test", "user": {"token": %q}}]}`, server, k.dir+"/run/cert.pem", k.Kubectl("create", "token", account))
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		k.t.Fatal(err)
	}
	return path
}

// AddNodes adds Ready nodes that have no kubelet, until the test ends. Only pods that name one go to it, and their statuses are the test's to set.
func (k *Kubernetes) AddNodes(names ...string) {
	k.t.Helper()
	var nodes []string
	for _, name := range names {
		nodes = append(nodes, fmt.Sprintf(`{"apiVersion": "v1", "kind": "Node", "metadata": {"name": %q, "labels": {"kubernetes.io/hostname": %[1]q}},
			"spec": {"taints": [{"key": "no-kubelet", "effect": "NoSchedule"}]},
			"status": {"capacity": {"cpu": "4", "memory": "8Gi", "pods": "110"}, "nodeInfo": {"operatingSystem": "linux", "architecture": "amd64"},
				"conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": %[2]q, "lastTransitionTime": %[2]q}]}}`,
			name, time.Now().UTC().Format(time.RFC3339)))
	}
	k.t.Cleanup(func() { k.Kubectl(append([]string{"delete", "--ignore-not-found", "node"}, names...)...) })
	k.Pipe(strings.Join(nodes, "\n"), "create", "-f", "-")
}

// AddVolume adds a persistent volume, for one claim of the namespace. It lasts as long as the cluster.
func (k *Kubernetes) AddVolume(claim string) {
	k.t.Helper()
	dir, err := os.MkdirTemp(k.dir+"/run", "volume-")
	if err != nil {
		k.t.Fatal(err)
	}
	k.Pipe(fmt.Sprintf(`{"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": %q}, "spec": {
		"capacity": {"storage": "1Ti"}, "accessModes": ["ReadWriteOnce"], "local": {"path": %q}, "claimRef": {"namespace": %q, "name": %q},
		"nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [%q]}]}]}}}}`,
		filepath.Base(dir), dir, k.namespace, claim, KubernetesNode), "create", "-f", "-")
}

// Load gives the node the images in an archive.
func (k *Kubernetes) Load(archive string) { k.t.Helper(); k.script("load", archive) }

// KillAPIServer is kill -9 of the API server. Pods go on. It is back when the test ends, if not before.
func (k *Kubernetes) KillAPIServer() {
	k.t.Helper()
	k.t.Cleanup(k.StartAPIServer)
	k.script("kill-api")
}

// StartAPIServer starts it again, and waits until it is ready.
func (k *Kubernetes) StartAPIServer() { k.t.Helper(); k.script("start-api") }

func (k *Kubernetes) script(args ...string) {
	k.t.Helper()
	cmd := exec.Command(k.dir+"/local-k8s", args...)
	cmd.Env = append(os.Environ(), "LOCAL_K8S_DIR="+k.dir)
	if out, err := cmd.CombinedOutput(); err != nil {
		k.t.Fatalf("local-k8s %s: %v\n%s", strings.Join(args, " "), err, out)
	}
}
