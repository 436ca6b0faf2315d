package kubernetes

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/test/rig"
)

func TestRealKubernetesFiles(t *testing.T) {
	t.Parallel()
	s := start(t, "executor", fmt.Sprintf("{files: {helperImage: %q}, runs: {killAfter: 1s}}", rig.Busybox))
	large := make([]byte, 5<<20)
	_, _ = rand.Read(large)
	if err := errors.Join(os.MkdirAll(s.Path("in/sub"), 0o755), os.WriteFile(s.Path("in/sub/large"), large, 0o644), os.Symlink("sub/large", s.Path("in/link")),
		os.WriteFile(s.Path("in/work"), []byte("#!/bin/sh\nmkdir out && cp link out/copy && echo more >>sub/large && touch unwanted\n"), 0o755)); err != nil {
		t.Fatal(err)
	}
	files := []string{"--input", "in", "--output-path", "out/*"}
	crashed := s.submit(append(sh(`./work; exec "$@"`), append([]string{"sh"}, held(s.Site, 4)...)...), files...)
	stopped := s.submit(sh("./work; echo began; "+idle), files...)
	s.OK("apply", "-f", s.Write("user.yaml", fmt.Sprintf(`{kind: Job, name: user, retry: false, input: in, outputPaths: ["**/copy"],
  podSpec: {securityContext: {runAsUser: 1000, runAsNonRoot: true}, containers: [{name: c, image: %q, command: [./work]}]}}`, rig.Busybox)))
	want := map[string]string{
		"user": "succeeded ", crashed: "failed nonzero_exit", stopped: "cancelled ",
		s.submit(sh("./work; "+idle), append(files, "--timeout", "20s")...): "failed timeout",
	}
	bare, inputOnly := s.submit(sh("true"), "--output-path", "out"), s.submit([]string{"./work"}, "--input", "in")
	for _, job := range []string{crashed, stopped} {
		await(t, "it has begun", func() bool { return strings.Contains(s.Run("job", "logs", job).Stdout, "began") })
	}
	s.OK("job", "cancel", stopped)
	s.agent.Kill()
	s.release()
	s.startAgent()

	for job, want := range want {
		r := s.onlyRun(job)
		s.OK("job", "fetch", job, "--to", job)
		if got, _ := os.ReadFile(s.Path(job + "/out/copy")); string(got) != string(large) || r.Kept.Files != 1 || !strings.HasPrefix(string(r.State)+" "+r.label(), want) {
			t.Errorf("want %s: it kept %d bytes, as %+v, and is %+v", want, len(got), r.Kept, r)
		}
	}
	for _, job := range []string{bare, inputOnly} {
		r := s.onlyRun(job)
		if r.State != "succeeded" || r.Kept != nil && (r.Kept.Files > 0 || r.Kept.LeftOut != "") {
			t.Errorf("%+v, %+v", r, r.Kept)
		}
		s.k.Await("Succeeded", "{.status.phase}", "pod", "ostler-"+r.ID)
	}
	s.k.Await("Failed", "{.status.phase}", "pod", "ostler-"+s.onlyRun(crashed).ID)
}

func TestRealKubernetesLosesNoFiles(t *testing.T) {
	t.Parallel()
	s := start(t, "executor", fmt.Sprintf("{files: {helperImage: %q, maxOutput: 1Ki}}", rig.Busybox))
	if err := os.Mkdir(s.Path("in"), 0o755); err != nil {
		t.Fatal(err)
	}
	edited := time.Unix(1_000_000, 200_000_000)
	for name, at := range map[string]time.Time{"a.c": edited, "a.o": edited.Add(-time.Millisecond)} {
		if err := os.Chtimes(s.Write("in/"+name, ""), at, at); err != nil {
			t.Fatal(err)
		}
	}
	linked := s.submit(sh("[ a.c -nt a.o ] && mkdir ckpt && echo 9 >ckpt/9 && ln -s ckpt/9 best.pt && ln -s $PWD/ckpt latest"),
		"--input", "in", "--output-path", "best.pt", "--output-path", "latest/*", "--output-path", "a.c")
	large := s.submit(sh("printf %02000d 0 >model.pt"), "--output-path", "model.pt")
	hog := s.submit(sh("dd if=/dev/zero bs=200M count=1 | cat >/dev/null; sleep 2"), "--memory", "32Mi")

	if r := s.onlyRun(linked); r.State != "succeeded" {
		t.Errorf("the source is not newer than what was built from it: %+v", r)
	}
	s.OK("job", "fetch", linked, "--to", "got")
	info, err := os.Stat(s.Path("got/a.c"))
	if got := fmt.Sprint(s.Lines("got/best.pt"), s.Lines("got/latest/9")); got != "[9] [9]" || err != nil || info.ModTime().Unix() != edited.Unix() {
		t.Errorf("the links brought %s, and a.c is %+v: %v", got, info, err)
	}

	if r := s.onlyRun(large); r.label() != "internal/output-incomplete" {
		t.Errorf("%+v", r)
	}
	s.OK("job", "fetch", large, "--all", "--to", "rescued")
	if got, _ := os.ReadFile(s.Path("rescued/model.pt")); len(got) != 2000 {
		t.Errorf("the pod gave up %d bytes", len(got))
	}
	if r := s.onlyRun(hog); r.Category != "oom" {
		t.Errorf("%+v", r)
	}
}
