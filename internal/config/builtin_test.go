package config

import (
	"regexp/syntax"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

func container(code int, reason, message string) fleet.Evidence {
	return fleet.Evidence{Containers: []fleet.Container{{Name: "main", ExitCode: code, Reason: reason, Message: message}}}
}

func exited(code int) fleet.Evidence { return container(code, fleet.ReasonError, "") }

func printed(code int, output string) fleet.Evidence {
	e := exited(code)
	e.Output = []byte(output)
	return e
}

func TestBuiltinRules(t *testing.T) {
	type test struct {
		evidence fleet.Evidence
		want     string // category/subcategory, and blame
	}
	says := func(message string) fleet.Evidence { return fleet.Evidence{Message: message} }
	killedFor := func(reason, message string) fleet.Evidence {
		e := exited(137)
		e.Reason, e.Message = reason, message
		return e
	}
	tests := []test{
		{container(137, "OOMKilled", "No space left on device"), "oom/ job"},
		{says("Pod has not started because FailedCreatePodSandBox: container init was OOM-killed (memory limit too low?)"), "oom/at-start job"},
		{killedFor("NodeOutOfMemory", ""), "node_memory/ unknown"},
		{container(137, "Error", "NodeOutOfMemory"), "killed/sigkill unknown"},
		{killedFor("DeadlineExceeded", ""), "timeout/ job"},
		{says("the VM did not boot: network failed on h1: it has no bridge br0"), "vm_boot/network unknown"},
		{says("the VM did not boot: start failed on h1: qemu has exited"), "vm_boot/ unknown"},
		{killedFor("Exited", "the instance exited with code 0, and was to stay up"), "service/exited unknown"},
		{killedFor("NotReady", "the instance was not ready within 2m: port 1 took no connection"), "service/not-ready unknown"},
		{killedFor("Unhealthy", "the instance failed its liveness check (3 in a row): port 1 took no connection"), "service/unhealthy unknown"},
		{killedFor("Evicted", `Usage of EmptyDir volume "d" exceeds the limit "1Mi". `), "storage_limit/ job"},
		{killedFor("Evicted", "The node was low on resource: memory."), "node/eviction unknown"},
		{killedFor("Terminated", "Pod was terminated in response to imminent node shutdown."), "node/shutdown platform"},
		{container(137, "ContainerStatusUnknown", ""), "node/container-lost platform"},
		{says("Pod was rejected: Allocate failed due to nvml: GPU is lost, which is unexpected"), "gpu_lost/ node"},
		{container(126, "StartError", "fork/exec ./a: permission denied"), "cannot_execute/ unknown"},
		{container(126, "StartError", "fork/exec ./a: exec format error"), "cannot_execute/format unknown"},
		{container(126, "StartError", "fork/exec /nfs/a: input/output error"), "io_error/ unknown"},
		{container(128, "StartError", `runc create failed: exec: "/a": permission denied: unknown`), "cannot_execute/ unknown"},
		{container(127, "StartError", `exec: "pyhton": executable file not found in $PATH`), "command_not_found/ unknown"},
		{container(128, "StartError", `runc create failed: exec: "/a": stat /a: no such file or directory`), "command_not_found/ unknown"},
		{container(128, "StartError", `error mounting "/data": no such file or directory`), "pod_setup/runtime unknown"},
		{printed(127, "sh: 1: pyhton: not found\n"), "command_not_found/ unknown"},
		{printed(127, "a: error while loading shared libraries: libz.so.1"), "cannot_execute/library unknown"},
		{exited(139), "crash/segfault unknown"},
		{exited(134), "crash/abort unknown"},
		{exited(132), "crash/illegal-instruction unknown"},
		{exited(135), "crash/bus-error unknown"},
		{exited(136), "crash/ unknown"},
		{says("Pod was rejected: Allocate failed due to no healthy devices present"), "admission/device platform"},
		{says("Pod was rejected: Predicate NodeAffinity failed"), "admission/mismatch unknown"},
		{says("Pod was rejected: Node didn't have enough resource: cpu"), "admission/ platform"},
		{says("Container c is waiting because ErrImagePull: no match for platform in manifest"), "image/platform job"},
		{says("Container c is waiting because ImagePullBackOff"), "image/pull unknown"},
		{says("Pod cannot be scheduled: 0/3 nodes are available"), "pod_setup/unschedulable unknown"},
		{says(`Container c is waiting because CreateContainerConfigError: secret "s" not found`), "pod_setup/config job"},
		{says("Pod has not started because FailedMount"), "pod_setup/volume unknown"},
		{fleet.Evidence{Containers: exited(143).Containers, Events: []fleet.PodEvent{{Type: "Warning", Reason: "Unhealthy", Message: "Liveness probe failed: 500"}}}, "unhealthy/ unknown"},
		{fleet.Evidence{Containers: append(exited(137).Containers, exited(2).Containers...)}, "nonzero_exit/ unknown"},
		{exited(137), "killed/sigkill unknown"},
		{exited(143), "killed/ unknown"},
		{fleet.Evidence{}, "unknown/unknown unknown"},
	}
	// A job's text counts alike in its output and in its termination message.
	for text, want := range map[string]string{
		"NVRM: Xid (PCI:0000:3b:00): 79, pid=1":                   "gpu_lost/",
		"CUDA error: uncorrectable ECC error encountered":         "gpu_lost/",
		"Pod was rejected: Allocate failed due to GPU is lost":    "gpu_lost/", // but only the kubelet's word blames the node
		"OSError: [Errno 28] No space left on device":             "disk_full/",
		"write /out: disk quota exceeded":                         "disk_full/",
		"cat: \xff\xfe: Input/output error":                       "io_error/",
		"ls: cannot access '/nfs': Stale file handle":             "io_error/",
		"torch.OutOfMemoryError: CUDA out of memory.":             "allocation_failed/gpu-memory",
		"java.lang.OutOfMemoryError: Java heap space":             "allocation_failed/memory",
		"bash: ./a: cannot execute binary: Exec format error":     "cannot_execute/format",
		"a: error while loading shared libraries: libcuda.so.1":   "cannot_execute/library",
		"key not found; sh: x: command not found":                 "nonzero_exit/",
		"Xid 791; dial tcp: i/o timeout; the child was OOMKilled": "nonzero_exit/",
	} {
		tests = append(tests, test{printed(1, text), want + " unknown"}, test{container(1, fleet.ReasonError, text), want + " unknown"})
	}

	builtin := mustSite(t, "").Classifier
	matched := make(map[string]bool)
	for _, tt := range tests {
		l := builtin.Classify(tt.evidence)
		if got := l.Category + "/" + l.Subcategory + " " + string(l.Blame); got != tt.want {
			t.Errorf("%q with output %q: got %s, want %s", tt.evidence.ErrorMessage(), tt.evidence.Output, got, tt.want)
		}
		if l.Rule != "" {
			matched[l.Rule] = true
			if l.Hint == "" {
				t.Errorf("%s has no hint", l.Rule)
			}
		}
	}
	if _, rules := builtin.Size(); len(matched) != rules {
		t.Errorf("the cases reach %d of %d rules", len(matched), rules)
	}
}

// A job chooses its output, its termination message and how it exits, and all
// of those reach the error message after "Container ". So a rule that accuses
// a node must be held to the start of a message of the run's own.
func TestNoBuiltinRuleTakesAJobsWordAgainstANode(t *testing.T) {
	accusing := 0
	for _, c := range defaults().ErrorCategories.Categories {
		for i, r := range c.Rules {
			if !c.MarkDown && r.MarkDown == nil && c.Blame != fleet.BlameNode && r.Blame != fleet.BlameNode {
				continue
			}
			accusing++
			if r.OnPodError == nil || !startsOnlyWith(r.OnPodError.Pattern, "Pod ") {
				t.Errorf("category %q rule %d accuses a node on evidence that a job can make", c.Name, i)
			}
		}
	}
	lost := fleet.Evidence{Message: "Pod was rejected: Allocate failed due to nvml: GPU is lost"}
	if accusing == 0 || !mustSite(t, "").Classifier.Classify(lost).MarkDown {
		t.Error("the kubelet's word of a lost GPU marks no node down")
	}
}

func startsOnlyWith(pattern, prefix string) bool {
	re, err := syntax.Parse(pattern, syntax.Perl)
	return err == nil && re.Op == syntax.OpConcat && re.Sub[0].Op == syntax.OpBeginText &&
		re.Sub[1].Op == syntax.OpLiteral && strings.HasPrefix(string(re.Sub[1].Rune), prefix)
}

// The worst case: a full tail of output in which no pattern matches.
func BenchmarkBuiltin(b *testing.B) {
	site := mustSite(b, "")
	const line = "step 00420 loss=0.6175 lr=3e-4 saving checkpoint to /data/run-7\n"
	e := printed(1, strings.Repeat(line, int(site.Agent.Tail)/len(line)))
	for b.Loop() {
		site.Classifier.Classify(e)
	}
}
