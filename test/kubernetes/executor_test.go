package kubernetes

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/test/rig"
)

const (
	oomHint  = "The job ran out of memory. Increase the memory request, or use a retry policy that adds memory."
	dataHint = "Check that the input path of the job exists."
)

// examples has the categories of Armada's guide, and a pull check that does not wait its default 90 s.
const examples = `
errorCategories:
  enabled: true
  defaultCategory: uncategorized
  categories:
    - {name: oom, rules: [{onConditions: [OOMKilled], hint: '` + oomHint + `'}]}
    - {name: node, rules: [{onConditions: [Evicted], subcategory: eviction}]}
    - {name: timeout, rules: [{onConditions: [DeadlineExceeded]}]}
    - {name: user_error, rules: [{onExitCodes: {operator: In, values: [1, 2, 126, 127]}}]}
    - {name: data, rules: [{onTerminationMessage: {pattern: '(?i)input file not found'}, subcategory: missing-input, hint: '` + dataHint + `'}]}
    - {name: image, rules: [{onPodError: {pattern: Failed to pull image}}]}
kubernetes:
  pendingPodChecks:
    events: [{regexp: Failed to pull image, type: Warning, gracePeriod: 1s, action: Fail}]
`

// An outcome is what a job's one run should come to. A job that succeeds has no label.
type outcome struct {
	name, job      string
	label, message string
	hint           string
}

// check takes jobs that have all been submitted, so that their pods run side by side.
func (s *site) check(outcomes []outcome) {
	s.t.Helper()
	for _, want := range outcomes {
		r := s.onlyRun(want.job)
		if r.label() != want.label || (r.State == api.Succeeded) != (want.label == "") || !strings.Contains(r.Message, want.message) || r.Hint != want.hint {
			s.t.Errorf("%s: %+v\nwant %q, with the message %q and the hint %q", want.name, r, want.label, want.message, want.hint)
		}
	}
}

func TestRealKubernetesCategories(t *testing.T) {
	t.Parallel()
	s := start(t, "executor", examples)
	evicted := s.submitSpec("evicted", `{terminationGracePeriodSeconds: 1, volumes: [{name: small, emptyDir: {sizeLimit: 1Mi}}], containers: [
  {name: main, image: IMAGE, volumeMounts: [{name: small, mountPath: /small}], command: [sh, -c, 'head -c 4000000 /dev/zero >/small/f; `+idle+`']}]}`)
	hello := s.submit(sh("echo hello"))
	oom := s.submit([]string{"tail", "/dev/zero"}, "--memory", "32Mi")
	s.check([]outcome{
		{name: "success", job: hello},
		{name: "out of memory", job: oom, label: "oom", hint: oomHint},
		{name: "exit 1", job: s.submit(sh("exit 1")), label: "user_error", message: "Container main failed with exit code 1 because Error: \n"},
		{name: "exit 3", job: s.submit(sh("exit 3")), label: "uncategorized/unknown", message: "Container main failed with exit code 3 because Error: \n"},
		{name: "termination message", job: s.submit(sh("echo Input file not found > /dev/termination-log; exit 4")),
			label: "data/missing-input", message: "exit code 4 because Error: Input file not found", hint: dataHint},
		{name: "deadline", job: s.submit(sh(idle), "--timeout", "5s"), label: "timeout", message: "deadline"},
		{name: "missing image", job: s.submitSpec("absent", `{containers: [{name: main, image: "localhost/absent:1"}]}`),
			label: "image", message: "Unable to start pod - encountered an unrecoverable problem.\nMatched check: \"check-0\"\nFailed to pull image"},
		{name: "eviction", job: evicted, label: "node/eviction", message: "exceeds the limit"},
	})
	if got, want := s.onlyRun(oom).Message, "Container main failed with exit code 137 because OOMKilled: \n"; got != want {
		t.Errorf("out of memory has the message %q, want %q", got, want)
	}
	if r, log := s.onlyRun(hello), s.OK("job", "logs", hello); r.Node != rig.KubernetesNode || log != "hello" {
		t.Errorf("the job that succeeded ran on %q, and printed %q", r.Node, log)
	}
	// A pod that never started is always deleted, and one that failed is retained.
	s.k.Await("", "{.metadata.name}", "pod", "ostler-"+s.onlyRun("absent").ID)
	r := s.onlyRun(oom)
	if got, want := s.k.Get("{.metadata.labels.ostler/run} {.spec.automountServiceAccountToken}", "pod", "ostler-"+r.ID), r.ID+" false"; got != want {
		t.Errorf("the retained pod's label and token setting are %q, want %q", got, want)
	}
}

func TestRealKubernetesSidecars(t *testing.T) {
	t.Parallel()
	s := start(t, "executor", `errorCategories: {defaultCategory: uncategorized, categories: [
  {name: user_error, rules: [{containerName: main, onExitCodes: {operator: NotIn, values: [137, 143]}}]}]}`)
	pair := func(main, uploader int) string {
		return fmt.Sprintf(`{containers: [{name: main, image: IMAGE, command: [sh, -c, exit %d]}, {name: uploader, image: IMAGE, command: [sh, -c, exit %d]}]}`, main, uploader)
	}
	const main = `containers: [{name: main, image: IMAGE, command: ["true"]}]`
	s.check([]outcome{
		{name: "the main container fails", job: s.submitSpec("main", pair(5, 0)), label: "user_error", message: "Container main failed with exit code 5"},
		{name: "a sidecar fails", job: s.submitSpec("sidecar", pair(0, 5)), label: "uncategorized/unknown", message: "Container uploader failed with exit code 5"},
		{name: "an init container fails", job: s.submitSpec("init", `{initContainers: [{name: fetch, image: IMAGE, command: [sh, -c, exit 5]}], `+main+`}`),
			label: "uncategorized/unknown", message: "Container fetch failed with exit code 5"},
		{name: "a native sidecar is stopped", job: s.submitSpec("native",
			`{terminationGracePeriodSeconds: 1, initContainers: [{name: proxy, image: IMAGE, restartPolicy: Always, command: [sleep, "600"]}], `+main+`}`)},
	})

	user := s.With("OSTLER_TOKEN=" + s.Token("user", "ann"))
	user.Refused("baseline", "apply", "-f", s.jobFile("host", `{hostNetwork: true, `+main+`}`))
}

func TestRealKubernetesInternalFailures(t *testing.T) {
	t.Parallel()
	s := start(t, "executor", "kubernetes: {stuckTerminatingPodExpiry: 10s}")
	deleted := s.submit(sh(idle))
	stuck := s.submitSpec("stuck", `{terminationGracePeriodSeconds: 1, containers: [{name: main, image: IMAGE, command: [sh, -c, '`+idle+`']}]}`)
	invalid := s.submitSpec("invalid", `{containers: [{name: Bad_Name, image: IMAGE}]}`)

	pod := s.runningPod(stuck)
	s.k.Kubectl("patch", "pod", pod, "-p", `{"metadata": {"finalizers": ["example.com/hold"]}}`)
	t.Cleanup(func() {
		s.k.Kubectl("patch", "pod", pod, "--type", "merge", "-p", `{"metadata": {"finalizers": null}}`)
	})
	s.k.Kubectl("delete", "--wait=false", "pod", pod, s.runningPod(deleted))
	s.check([]outcome{
		{name: "an invalid spec", job: invalid, label: "internal/job-creation-failed", message: "Bad_Name"},
		{name: "a deleted pod", job: deleted, label: "internal/externally-deleted"},
		{name: "a finalizer", job: stuck, label: "internal/stuck-terminating"},
	})
}

func TestRealKubernetesUnstartedPod(t *testing.T) {
	t.Parallel()
	s := start(t, "executor", `kubernetes: {maxRetries: 1, pendingPodChecks: {containerStatuses: [
  {state: Waiting, reasonRegexp: ErrImageNeverPull, gracePeriod: 0s, action: Retry}]}}`)
	s.OK("apply", "-f", s.Write("job.yaml", `{kind: Job, name: never, podSpec: {containers: [{name: main, image: "localhost/absent:1", imagePullPolicy: Never}]}}`))
	j, runs := s.Ended("never"), s.runs("never")
	if j.Category != "internal" || j.Subcategory != "max-runs-exceeded" || len(runs) == 0 || runs[0].Returned == nil {
		t.Errorf("the job is %+v, with the runs %+v", j.Job, runs)
	}
}

func TestRealKubernetesMissingPod(t *testing.T) {
	t.Parallel()
	s := start(t, "executor", "")
	job := s.submit(sh(idle))
	pod := s.runningPod(job)
	s.agent.Kill()
	s.k.Kubectl("delete", "pod", pod)
	s.startAgent()
	s.check([]outcome{{name: "a pod that went while the executor was down", job: job, label: "internal/pod-missing"}})
}

func TestRealKubernetesSilentExecutor(t *testing.T) {
	t.Parallel()
	s := start(t, "executor", "nodes: {heartbeat: 1s, gracePeriod: 6s}")
	job := s.submit(sh(idle))
	pod := s.runningPod(job)
	s.agent.Signal(syscall.SIGSTOP)
	s.check([]outcome{{name: "a silent executor", job: job, label: "internal/lease-expired"}})

	// Nobody wants the pod's result any more.
	s.agent.Signal(syscall.SIGCONT)
	s.k.Await("", "{.metadata.name}", "pod", pod)
}

func TestRealKubernetesKilledExecutor(t *testing.T) {
	t.Parallel()
	s := start(t, "executor", "")
	s.survive(s.agent.Kill, s.startAgent)
}

func TestRealKubernetesKilledServer(t *testing.T) {
	t.Parallel()
	s := start(t, "executor", "")
	s.survive(s.server.Kill, func() { s.Server("") })
}

func TestRealKubernetesKilledAPIServer(t *testing.T) {
	s := start(t, "executor", "")
	s.survive(s.k.KillAPIServer, s.k.StartAPIServer)
}

// survive has two pods end during an outage, which begins just as a third is being made.
func (s *site) survive(kill, revive func()) {
	passes, fails := s.submit(held(s.Site, 0)), s.submit(held(s.Site, 9))
	for _, job := range []string{passes, fails} {
		pod := s.runningPod(job)
		await(s.t, "it has set its trap", func() bool { return s.k.Kubectl("logs", pod) == "began" })
	}
	late := s.submit(sh("echo began"))
	kill()
	s.release()
	revive()

	for job, code := range map[string]int{passes: 0, fails: 9, late: 0} {
		r := s.onlyRun(job)
		if r.ExitCode == nil || *r.ExitCode != code || (r.State == api.Succeeded) != (code == 0) {
			s.t.Errorf("want exit code %d: %+v", code, r)
		}
		if log := s.OK("job", "logs", job); strings.Count(log, "began") != 1 || strings.Contains(log, "ended") == (job == late) {
			s.t.Errorf("the job that exits %d printed %q", code, log)
		}
	}
	// Events outlast their pods, and a pod that was made again has another UID.
	pods := strings.Fields(s.k.Get("{.items[*].involvedObject.uid}", "events", "--field-selector", "involvedObject.kind=Pod"))
	if slices.Sort(pods); len(slices.Compact(pods)) > 3 {
		s.t.Errorf("three runs had more than three pods:\n%s", s.k.Kubectl("get", "events"))
	}
}
