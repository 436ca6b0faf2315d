package kubernetes

import (
	"strings"
	"testing"
)

func TestRealKubernetesSecrets(t *testing.T) {
	t.Parallel()
	s := start(t, "executor", "")
	s.OK("secret", "set", "token", "--from-file", s.Write("token", "correct-horse"))
	script := `echo "$TOKEN $(cat $OSTLER_SECRETS/token)"; echo "it was $TOKEN" >$OSTLER_TERMINATION_LOG; exec "$@"`
	job := s.submit(append(append(sh(script), "sh"), held(s.Site, 3)...), "--secret", "token", "--secret-file", "token")
	pod := s.runningPod(job)
	await(t, "it has begun", func() bool { return strings.Contains(s.k.Kubectl("logs", pod), "correct-horse correct-horse\nbegan") })
	if spec := s.k.Get("{.spec}", "pod", pod); strings.Contains(spec, "correct-horse") {
		t.Errorf("the pod's spec has the value: %s", spec)
	}
	s.agent.Kill()
	s.OK("secret", "set", "token", "--from-file", s.Write("token", "another since"))
	s.release()
	s.startAgent()
	if r, logs := s.onlyRun(job), s.OK("job", "logs", job); !strings.Contains(r.Message, "it was ***") || !strings.HasPrefix(logs, "*** ***\n") {
		t.Errorf("the run is %+v, and printed %q", r, logs)
	}
	s.k.Await("", "{.items[*].metadata.name}", "secrets")
}
