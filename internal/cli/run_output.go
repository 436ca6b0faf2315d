package cli

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// quickFailure is how long the first output of a job that asks for retries is kept from a pipe, in case the attempt fails.
const quickFailure = 2 * time.Second

// A relay passes one task's standard output to a file or a pipe, so that what
// arrives there is the output of the task's last attempt and of no other.
type relay struct {
	app    *app
	client *client.Client
	job    api.Job
	out    io.Writer
	// repeatable is set if the user has asked for retries. Otherwise the first byte that is passed on forbids them.
	repeatable bool

	// file is set if the output is a regular file, and start is that file's size before any was passed on.
	file  *os.File
	start int64

	// passed counts the bytes that have been written, which are those of the run source, and digest is their checksum.
	source string
	passed int64
	digest hash.Hash
	// heldBack has the runs that printed something which was not passed on.
	heldBack map[string]bool
}

func (a *app) newRelay(c *client.Client, j api.Job) *relay {
	r := &relay{app: a, client: c, job: j, out: a.stdout, digest: sha256.New(), heldBack: make(map[string]bool)}
	r.repeatable = j.Spec.Retry != nil && *j.Spec.Retry || j.Spec.RetryPolicy != ""
	if file, ok := a.stdout.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && !sameFile(info, a.stderr) {
			r.file = file
			r.start = info.Size()
		}
	}
	return r
}

func sameFile(info os.FileInfo, w io.Writer) bool {
	file, ok := w.(*os.File)
	if !ok {
		return false
	}
	other, err := file.Stat()
	return err == nil && os.SameFile(info, other)
}

// A writerFunc is a function that serves as an io.Writer.
type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// writerFor returns where an attempt's standard output goes. Whether it is passed on is decided at its first byte.
func (r *relay) writerFor(ctx context.Context, run api.Run) io.Writer {
	return writerFunc(func(p []byte) (int, error) {
		if r.source != run.ID && !r.heldBack[run.ID] {
			pass, err := r.mayPass(ctx, run)
			if err != nil {
				return 0, err
			}
			if pass {
				r.source = run.ID
			} else {
				r.heldBack[run.ID] = true
			}
		}
		if r.heldBack[run.ID] {
			return len(p), nil
		}
		r.passed += int64(len(p))
		r.digest.Write(p)
		return r.out.Write(p)
	})
}

func (r *relay) mayPass(ctx context.Context, run api.Run) (bool, error) {
	switch {
	case !r.takeBack():
		return false, nil
	case r.job.Spec.Retry != nil && !*r.job.Spec.Retry:
		return true, nil
	case !r.repeatable:
		return r.client.StreamOutput(ctx, run.ID)
	case r.file != nil:
		return true, nil
	}
	running := r.job
	running.State = api.Running
	if _, err := r.client.WatchJob(ctx, running, quickFailure); err != nil {
		return false, err
	}
	run, err := r.client.Run(ctx, run.ID)
	return !run.State.Ended(), err
}

// takeBack removes what has been passed on, and reports whether none of it is left.
// That can be done in a regular file to which nobody else has written.
func (r *relay) takeBack() bool {
	if r.passed == 0 {
		return true
	}
	if r.file == nil {
		return false
	}
	info, err := r.file.Stat()
	if err != nil || info.Size() != r.start+r.passed || r.file.Truncate(r.start) != nil {
		return false
	}
	if _, err := r.file.Seek(r.start, io.SeekStart); err != nil {
		return false
	}
	r.source = ""
	r.passed = 0
	r.digest.Reset()
	return true
}

var errDiverged = errors.New("the output differs from what was passed on")

// finish passes on the output of the task's last attempt, if that was held back. It follows the end of the job.
func (r *relay) finish(ctx context.Context, last api.Run) error {
	switch {
	case r.source == last.ID:
		return nil
	case r.takeBack():
		return r.replay(ctx, last, r.out)
	}

	// A pipe cannot be rewound. If the last attempt began with the same bytes, it goes on from there.
	left := r.passed
	seen := sha256.New()
	err := r.replay(ctx, last, writerFunc(func(p []byte) (int, error) {
		repeated := p[:min(left, int64(len(p)))]
		seen.Write(repeated)
		left -= int64(len(repeated))
		if left > 0 {
			return len(p), nil
		}
		if len(repeated) > 0 && !bytes.Equal(seen.Sum(nil), r.digest.Sum(nil)) {
			return 0, errDiverged
		}
		_, err := r.out.Write(p[len(repeated):])
		return len(p), err
	}))
	if err == nil && left == 0 || err != nil && !errors.Is(err, errDiverged) {
		return err
	}
	if err := r.replay(ctx, last, r.out); err != nil {
		return err
	}
	return joinedOutput(r.job, "get the last attempt's alone with: ostler job logs "+fleet.ShortID(r.job.ID)+"; or next time send it to a file of its own, which can be rewritten")
}

func (r *relay) replay(ctx context.Context, run api.Run, to io.Writer) error {
	if !r.heldBack[run.ID] {
		return nil
	}
	return r.app.printWholeOutput(ctx, r.client, run, logOptions{follow: true, stdout: to, stderr: io.Discard})
}

// An incompleteOutput says that standard output is not exactly what a run printed.
type incompleteOutput struct{ *fleet.Refusal }

func joinedOutput(j api.Job, remedy string) incompleteOutput {
	return incompleteOutput{fleet.Refuse(fleet.Conflict, "job %s ran more than once, so standard output has an earlier attempt's output before the last one's", fleet.ShortID(j.ID)).Try("%s", remedy)}
}

// followSteps shows the output of a job that takes one whole node, and fails if it has that of two attempts.
func (a *app) followSteps(ctx context.Context, c *client.Client, j api.Job, opts logOptions) (api.Job, error) {
	printed := make(map[string]bool)
	opts.stdoutOf = func(run api.Run) io.Writer {
		return writerFunc(func(p []byte) (int, error) {
			printed[run.ID] = true
			return a.stdout.Write(p)
		})
	}
	j, err := a.printLogs(ctx, c, j, opts)
	if err != nil || j.Tasks.Retried == 0 {
		return j, err
	}
	runs, err := client.Collect(c.Runs(ctx, j.ID, client.RunFilter{}))
	if err != nil {
		return j, err
	}
	earlier, _ := splitAtLastStart(runs)
	if slices.ContainsFunc(earlier, func(run api.Run) bool { return printed[run.ID] && isJobsOwnStep(run) }) {
		last := runs[len(runs)-1]
		return j, joinedOutput(j, fmt.Sprintf("get the last step's alone with: ostler job logs %s --attempt %d", fleet.ShortID(j.ID), last.Attempt))
	}
	return j, nil
}

// followTask shows the output of a job of one task, and returns the job once it has ended.
// The error is an incompleteOutput if a program that reads standard output has been given the wrong bytes.
func (a *app) followTask(ctx context.Context, c *client.Client, j api.Job) (api.Job, error) {
	ctx = client.Patient(ctx)
	opts := logOptions{follow: true, attempt: everyAttempt, stdout: a.forLines(), stderr: a.stderr}
	opts.exact = a.format == formatTable && !isTerminal(a.stdout)
	switch {
	case opts.exact && j.Spec.Nodes != nil && *j.Spec.Nodes == 1:
		return a.followSteps(ctx, c, j, opts)
	case !opts.exact || j.Spec.Nodes != nil:
		return a.printLogs(ctx, c, j, opts)
	}

	r := a.newRelay(c, j)
	var last api.Run
	opts.stdoutOf = func(run api.Run) io.Writer {
		// A pod that was given no node has printed nothing, and the attempt before it may stand.
		if run.Returned == "" {
			last = run
		}
		return r.writerFor(ctx, run)
	}
	j, err := a.printLogs(ctx, c, j, opts)
	if _, incomplete := errors.AsType[incompleteOutput](err); err != nil && !incomplete || last.ID == "" {
		return j, err
	}
	return j, cmp.Or(r.finish(ctx, last), err)
}
