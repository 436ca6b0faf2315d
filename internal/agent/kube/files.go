package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	core "k8s.io/api/core/v1"
	"k8s.io/client-go/util/exec"

	"github.com/ostler-fleet/ostler/internal/agent/output"
	"github.com/ostler-fleet/ostler/internal/archive"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// haulPatience is how long a helper may be out of reach, as while the API server restarts. A stop waits only for stopPatience.
const haulPatience, stopPatience = 5 * time.Minute, 30 * time.Second

// The scripts that run in the helpers. Each may be cut short, and run again.
const (
	unpackScript = `[ -e ` + doneFile + ` ] && exec cat >/dev/null; rm -rf ./* ./.[!.]* ./..?* && tar -xzof - && for name in ./* ./.[!.]* ./..?*; do
		if [ -n "$1" ] && [ -e "$name" ] && [ ! -L "$name" ]; then chmod -R go=u "$name"; fi; done`
	packScript   = `for name; do shift; if [ -e "$name" ] || [ -L "$name" ]; then set -- "$@" "./$name"; fi; done; [ $# = 0 ] || exec tar -cf - "$@"`
	followScript = `top=$(pwd -P); end=$(readlink -f "./$1"); case $end in "$top"/*) [ ! -e "$end" ] || exec tar -cf - "./${end#"$top"/}";; esac`
	doneScript   = `: >` + doneFile
)

// A haul is one transfer to or from a pod. It has a goroutine of its own, since it may take far longer than a task should.
type haul struct {
	cancel func()
	done   chan struct{}
	kept   *fleet.Kept
	err    error
}

func (h *haul) finished() bool {
	select {
	case <-h.done:
		return true
	default:
		return false
	}
}

// haul begins a transfer, which is tried until it works, is refused, or has been failing for a time. Its end brings the run back.
func (s *step) haul(helper string, patience time.Duration, try func(context.Context) (*fleet.Kept, error)) *haul {
	ctx, cancel := context.WithCancel(s.ctx)
	h, run, key := &haul{cancel: cancel, done: make(chan struct{})}, s.run, s.next.key()
	s.running.Go(func() {
		defer cancel()
		var firstFailure time.Time
		for pause := firstPause; ctx.Err() == nil; pause = min(2*pause, longestPause) {
			h.kept, h.err = try(ctx)
			firstFailure = cmp.Or(firstFailure, time.Now())
			if h.err == nil || isFinal(h.err) || time.Since(firstFailure) > patience || !helperRuns(lookUp[core.Pod](key, s.cache.pods...), helper) {
				break
			}
			select {
			case <-time.After(pause):
			case <-ctx.Done():
			}
		}
		if ctx.Err() == nil { // or else the agent's next start does it again
			close(h.done)
			s.touch(run)
		}
	})
	return h
}

func isFinal(err error) bool {
	var exit exec.ExitError
	return errors.As(err, &exit) || isRefusal(err)
}

// A script is one that is ready to be run in a helper.
type script func(ctx context.Context, stdin io.Reader, stdout io.Writer) error

// shell runs a script in a helper. Its error has the end of what the script complained of.
func (s *step) shell(helper, text string, args ...string) script {
	client, namespace, pod := s.Client, s.next.Namespace, podName(s.next.Run)
	return func(ctx context.Context, stdin io.Reader, stdout io.Writer) error {
		complaints := &output.Tail{Size: 300}
		err := client.Exec(ctx, namespace, pod, helper, append([]string{"sh", "-c", text, "sh"}, args...), stdin, stdout, complaints)
		if exit := exec.ExitError(nil); errors.As(err, &exit) {
			return fmt.Errorf("%w: %s", err, strings.Join(strings.Fields(complaints.String()), " "))
		}
		return err
	}
}

// deliver fills a pod's working folder, once its first helper is waiting for that. It returns a verdict if it cannot.
func (s *step) deliver(pod *core.Pod) *fleet.Outcome {
	if !s.next.Launch.Cargo.HasInput() || !helperRuns(pod, inputHelper) {
		return nil
	}
	if h := s.run.delivery; h != nil && h.finished() && h.err != nil {
		return internal(fleet.JobCreationFailed, "The job's input could not be put in the pod: %s", h.err)
	} else if h != nil {
		return nil
	}
	var spec core.PodSpec
	_ = json.Unmarshal([]byte(s.next.Launch.Pod.Spec), &spec) // with only an image there is none
	share := map[bool]string{false: "for any user"}[namesUser(&spec)]
	path, unpack, done := filepath.Join(s.Inputs, s.next.Run), s.shell(inputHelper, unpackScript, share), s.shell(inputHelper, doneScript)
	s.run.delivery = s.haul(inputHelper, haulPatience, func(ctx context.Context) (*fleet.Kept, error) {
		input, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer input.Close()
		if err := unpackInput(ctx, unpack, input); err != nil {
			return nil, err
		}
		return nil, unlessEnded(done(ctx, nil, io.Discard))
	})
	return nil
}

// unpackInput streams an input to a helper, in the form in which its tar keeps the order of the files' times.
func unpackInput(ctx context.Context, unpack script, input io.ReadSeeker) error {
	from, to := io.Pipe()
	var packer sync.WaitGroup
	packer.Go(func() { to.CloseWithError(archive.InWholeSeconds(to, input, time.Now())) })
	err := unpack(ctx, from, io.Discard)
	from.Close()
	packer.Wait()
	return err
}

// unlessEnded forgives a script that was killed by the end of the helper that it had just released.
func unlessEnded(err error) error {
	if exit := exec.ExitError(nil); errors.As(err, &exit) && exit.ExitStatus() > 128 {
		return nil
	}
	return err
}

// collect takes the files of a run that is about to end or be stopped, and reports whether it has finished.
// They are on record before the helper is released, or the pod deleted.
func (s *step) collect(pod *core.Pod, started bool, patience time.Duration) (bool, error) {
	r, h := &s.next, s.run.collection
	if s.run.delivery != nil {
		s.run.delivery.cancel()
	}
	switch {
	case !r.Launch.Cargo.HasOutputs() || r.Kept != nil || !started:
		return true, nil
	case h != nil && h.finished() && h.err == nil:
		r.Kept = h.kept
	case h != nil && h.finished():
		r.Kept = fleet.NoneKept(fmt.Errorf("they could not be taken from the pod: %w", h.err))
	case !helperRuns(pod, outputHelper):
		if h != nil {
			h.cancel()
		}
		r.Kept = fleet.NoneKept(errors.New("the pod ended before they could be taken"))
	case h == nil:
		to := filepath.Join(s.Outputs, r.Run)
		limit := archive.OutputLimit(s.settings.Files.FileLimits)
		files := s.podFiles()
		s.run.collection = s.haul(outputHelper, patience, func(ctx context.Context) (*fleet.Kept, error) { return files.keep(ctx, to, limit) })
		fallthrough
	default:
		return false, nil
	}
	if set := s.run.mask.Load(); set != nil {
		masked := *r.Kept
		masked.LeftOut = set.Text(masked.LeftOut)
		masked.SkippedLinks = set.Text(masked.SkippedLinks)
		r.Kept = &masked
	}
	return true, s.commit()
}

// release lets a pod end whose work has. If that fails, the pod is still deleted when its time is up.
// A pod that has files which were not kept is not released, since its working folder would go with it.
func (s *step) release(ctx context.Context, pod *core.Pod) {
	if helperRuns(pod, outputHelper) && !s.next.Kept.Incomplete() {
		if err := unlessEnded(s.shell(outputHelper, doneScript)(ctx, nil, io.Discard)); err != nil {
			s.Log.Warn("a pod's helper could not be told to end", "pod", s.next.key(), "error", err)
		}
	}
}
