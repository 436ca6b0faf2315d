package keeper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/ostler-fleet/ostler/internal/agent/cgroup"
	"github.com/ostler-fleet/ostler/internal/agent/leftovers"
	"github.com/ostler-fleet/ostler/internal/agent/mask"
	"github.com/ostler-fleet/ostler/internal/agent/output"
	"github.com/ostler-fleet/ostler/internal/agent/proc"
	"github.com/ostler-fleet/ostler/internal/agent/retention"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

const (
	// terminationLog is in the scratch folder. It is not made beforehand, so
	// the folder starts empty and a run that writes no message costs no file.
	terminationLog = ".termination-log"
	maxMessage     = 4 << 10
)

// A run is one live run. Its own goroutine does all that may wait for a disk,
// outside the keeper's lock.
type run struct {
	id        string
	launch    fleet.Launch
	fault     string // as in its assignment
	interrupt func() // cuts its preparation short; an errand has none
	origin    *fleet.Origin
	host      Host
	settings  link.Settings
	lodger    *lodger // of an instance
	ahead     bool    // it was assigned ahead, as one of a job whose tasks are very short
	errand    bool    // it is a command on an instance's behalf, of which the agent hears nothing

	// What prepare has made.
	scratch     string
	secrets     string   // the folder of those that are files
	workdir     *os.Root // if it keeps files
	group       *cgroup.Group
	killsBefore uint64             // the keeper's count of kills as it started
	given       leftovers.Baseline // the files that it started with
	pipes       *output.Pipes

	stored  atomic.Int64 // the offset up to which its output can be read
	awaited atomic.Bool  // the agent wants to hear when that grows

	// Under the keeper's lock.
	phase     phase
	timer     *time.Timer // ends the phase
	signalled bool        // its processes have had the signal of this phase
	mark      proc.Mark
	pid       int                   // of the main process, until it is reaped
	warned    map[proc.Process]bool // those that have had SIGTERM
	fate      fate
}

// ValidRun reports whether a run's id is fit to name its folders.
func ValidRun(id string) bool {
	return id != "" && id != "." && id != ".." && !strings.ContainsAny(id, "/\x00")
}

// supervise takes a run from its assignment to its outcome.
func (k *keeper) supervise(ctx context.Context, r *run) {
	out := output.NewWriter(filepath.Join(r.host.Output, r.id), int64(r.settings.MaxOutput), int(r.settings.Tail))
	if r.launch.Attached {
		out.Widen(int64(r.settings.MaxAttachedOutput))
	}
	command, err := k.prepare(ctx, r)
	var f fate
	var kept *fleet.Kept
	var ended time.Time
	k.locked(func() {
		if err == nil && !r.fate.stopped {
			err = k.launch(r, command)
		}
		if r.phase == preparing {
			r.phase, r.fate.notStarted = over, err
		}
		f = r.fate
	})
	if !f.started.IsZero() {
		stopTending := k.tend(r, command)
		stopWatching := r.group.Watch(func() { k.killRest(r) })
		secrets := mask.Of(r.launch.Secrets)
		k.capture(r, out, secrets)
		stopTending()
		stopWatching()
		var settings link.Settings
		k.locked(func() {
			f = r.fate
			settings = k.settings
		})
		f.shortage = k.shortage(r, f)
		f.message = secrets.Text(r.terminationMessage())
		ended = time.Now()
		kept = r.keepOutputs(settings.Files.FileLimits, secrets)
		kept = r.listLeftovers(kept, settings.MaxLeftovers, secrets)
	}
	r.release()

	f.lodger = r.lodger != nil
	o := f.outcome(r.launch.Timeout)
	o.Run, o.Ended, o.OutputSize, o.Kept = r.id, cmp.Or(ended, time.Now()), out.Size(), kept
	r.addArchive(&o)
	if o.State() == fleet.Failed {
		o.Evidence.Output = out.Last()
	}
	if o.State() == fleet.Failed || o.Kept != nil || o.NeedsArchive { // The run may yet fail, if its files do not arrive.
		o.Scratch = r.scratch
	}
	k.locked(func() {
		o.Status = r.describe().Status
		k.conclude(o)
	})
}

// capture stores what a run prints, until it has ended.
func (k *keeper) capture(r *run, out *output.Writer, secrets *mask.Set) {
	streams := map[bool]*mask.Stream{false: secrets.Stream(), true: secrets.Stream()}
	r.pipes.Copy(func(stderr bool, data []byte) {
		out.Write(stderr, streams[stderr].Next(data))
		if stored := out.Stored(); r.stored.Swap(stored) != stored && r.awaited.Swap(false) {
			k.locked(func() { k.tell(News{Printed: r.id}) })
		}
	})
	out.Write(false, streams[false].End())
	out.Write(true, streams[true].End())
	out.Close()
}

// prepare makes what the run needs, and finds its command.
func (k *keeper) prepare(ctx context.Context, r *run) (command, error) {
	if !ValidRun(r.id) {
		return command{}, fmt.Errorf("%q cannot name a run", r.id)
	} else if r.fault != "" {
		return command{}, errors.New(r.fault)
	}
	scratch := filepath.Join(r.host.Scratch, r.id)
	if err := makeScratch(scratch, r.host.Account != nil); err != nil {
		return command{}, fmt.Errorf("cannot make the scratch folder: %w", err)
	}
	r.scratch = scratch
	launch := r.launch
	if launch.Cargo.HasInput() {
		if err := r.unpackInput(ctx); err != nil {
			return command{}, fmt.Errorf("cannot unpack the job's input: %w", err)
		}
		launch.Workdir = workFolder
	}
	if err := errors.Join(furnish(scratch, r.launch), r.account().giveTree(scratch)); err != nil {
		return command{}, fmt.Errorf("cannot fill the scratch folder: %w", err)
	}
	if launch.Cargo.HasInput() || len(launch.Files) > 0 {
		r.given = leftovers.Survey(scratch)
	}
	paths, err := pathEnv(scratch, r.launch.Paths)
	if err != nil {
		return command{}, err
	}
	secrets, err := k.confide(r)
	if err != nil {
		return command{}, err
	}
	launch.Env = slices.Concat(launch.Env, secrets)
	if r.lodger != nil {
		env, err := k.lodge(r)
		if err != nil {
			return command{}, err
		}
		paths, launch.Workdir = append(paths, env...), cmp.Or(launch.Workdir, r.lodger.data)
	}
	if err := r.openPipes(); err != nil {
		return command{}, fmt.Errorf("cannot capture the output: %w", err)
	}
	if err := k.makeGroup(r); err != nil {
		return command{}, fmt.Errorf("cannot limit the memory: %w", err)
	}
	c, err := newCommand(launch, r.scratch, r.env(), append(paths,
		envKeeper+"="+k.folder.ID(),
		envRun+"="+r.id,
		envTerminationLog+"="+filepath.Join(r.scratch, terminationLog),
	))
	if err == nil && launch.Cargo.HasOutputs() {
		err = r.holdWorkdir(c.dir)
	}
	return c, err
}

func (r *run) openPipes() (err error) {
	if r.pipes, err = output.NewPipes(); err != nil {
		return err
	}
	if a := r.account(); a != nil { // or else it could not open /dev/stderr
		return errors.Join(a.give(r.pipes.Stdout), a.give(r.pipes.Stderr))
	}
	return nil
}

func (r *run) describe() link.LiveRun {
	live := link.LiveRun{Run: r.id, Request: r.launch.Request, Origin: r.origin}
	if r.lodger != nil {
		live.Status = r.lodger.status
	}
	return live
}

// launch starts the main process.
func (k *keeper) launch(r *run, c command) (err error) {
	for k.mark = k.mark.Next(); k.bearer(k.mark) != nil; {
		k.mark = k.mark.Next()
	}
	now := time.Now()
	k.mark.Lend(func() { r.pid, err = c.start(r.account(), r.group, r.pipes) })
	if err != nil {
		return err
	}
	r.mark, r.fate.started = k.mark, now
	k.children[r.pid] = &child{owners: []*run{r}}
	k.enter(r, running)
	return nil
}

func (r *run) release() {
	if r.pipes != nil {
		r.pipes.Close()
	}
	if r.workdir != nil {
		r.workdir.Close()
	}
	if r.secrets != "" {
		if err := retention.Remove(r.secrets); err != nil {
			slog.Warn("cannot remove a run's secrets", "run", r.id, "error", err)
		}
	}
	if r.group != nil {
		if err := r.group.Remove(); err != nil {
			slog.Warn("cannot remove a cgroup", "run", r.id, "error", err)
		}
	}
}

// terminationMessage reads a path that the run controls, perhaps as root. So it
// follows no link, waits for no writer, and reads only the run's own plain file.
func (r *run) terminationMessage() string {
	file, err := os.OpenFile(filepath.Join(r.scratch, terminationLog), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	if len(r.launch.Secrets) > 0 { // the scratch folder may be retained
		defer os.Remove(file.Name())
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	if a := r.account(); a != nil && info.Sys().(*syscall.Stat_t).Uid != a.UID {
		return ""
	}
	message, _ := io.ReadAll(io.LimitReader(file, maxMessage))
	return string(message)
}
