package courier

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/ostler-fleet/ostler/internal/agent/keeper"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

// inputPatience is short, since another node may do better.
const inputPatience = 30 * time.Second

type inbound struct {
	mu       sync.Mutex
	apply    func(link.Orders)
	settings link.Settings
	waiting  map[string]*waiter // by run
}

// A waiter is an assignment whose input is on its way.
type waiter struct {
	link.Assignment
	cancel func()
	done   <-chan struct{}
}

// Apply passes orders to the back end, but for the assignments that must wait for their inputs.
func (r *Round) Apply(o link.Orders) {
	r.in.mu.Lock()
	defer r.in.mu.Unlock()
	if o.Settings != nil {
		r.in.settings = *o.Settings
	}
	freed := o.Settings != nil
	for _, ack := range o.Ack {
		r.giveUp(ack.Run) // its keeper is about to forget it, and would start it again
		if keeper.ValidRun(ack.Run) {
			r.forgetOutputs(ack.Run)
			freed = os.Remove(filepath.Join(r.Inputs, ack.Run)) == nil || freed
		}
	}
	starts := o.Start
	o.Start = nil
	for _, a := range starts {
		if !r.hold(a) {
			o.Start = append(o.Start, a)
		}
	}
	for _, stop := range o.Stop {
		r.giveUp(stop.Run) // a back end answers for a run that it has never had
	}
	if r.in.apply(o); freed {
		r.trim()
	}
}

// Read passes a read of a run's output to the back end, once that has heard of the run. It would say that the output was gone.
func (r *Round) Read(ctx context.Context, read link.Read, backend func(context.Context, link.Read) link.Output) link.Output {
	r.in.mu.Lock()
	w := r.in.waiting[read.Run]
	r.in.mu.Unlock()
	if w == nil {
		return backend(ctx, read)
	}
	select {
	case <-w.done:
	case <-time.After(read.Wait):
	}
	return link.Output{Next: read.Offset}
}

func (r *Round) trim() {
	r.expireUndelivered(time.Now().Add(-r.in.settings.KeepScratch))
	if err := r.cache.Evict(time.Now().Add(-r.in.settings.KeepOutput), int64(r.in.settings.Files.Cache)); err != nil {
		r.log.Warn("old inputs could not be removed", "error", err)
	}
}

func (r *Round) giveUp(run string) {
	if w := r.in.waiting[run]; w != nil {
		w.cancel()
		delete(r.in.waiting, run)
	}
}

// hold reports whether an assignment has to wait, and if so sends for its input.
func (r *Round) hold(a link.Assignment) bool {
	if !a.Launch.Cargo.HasInput() || !keeper.ValidRun(a.Run) {
		return false
	} else if w := r.in.waiting[a.Run]; w != nil {
		w.Assignment = a // it may be for another keeper now
		return true
	}
	path := filepath.Join(r.Inputs, a.Run)
	if _, err := os.Stat(path); err == nil { // the order is a repeat
		return false
	}
	ctx, cancel := context.WithCancel(r.ctx)
	w := &waiter{a, cancel, ctx.Done()}
	r.in.waiting[a.Run] = w
	r.transfers.Go(func() {
		defer cancel()
		err := persist(ctx, inputPatience, func() error { return r.fetch(ctx, a.Run, a.Launch.Cargo.Input, path) })
		r.in.mu.Lock()
		defer r.in.mu.Unlock()
		if ctx.Err() != nil {
			_ = os.Remove(path)
			return
		} else if err != nil {
			w.Fault = "cannot fetch the job's input: " + err.Error()
		}
		delete(r.in.waiting, a.Run)
		r.in.apply(link.Orders{Start: []link.Assignment{w.Assignment}})
		r.trim()
	})
	return true
}

// fetch puts an input at a path. It checks a cached one too, or one bad block would fail every later run.
func (r *Round) fetch(ctx context.Context, run, sum, path string) error {
	if !fleet.IsChecksum(sum) {
		return errors.New("it has no checksum")
	}
	if err := r.cache.Link(ctx, sum, path, func(to string) error { return r.download(ctx, run, to) }); err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	hash := sha256.New()
	if _, err = io.Copy(hash, file); err == nil && hex.EncodeToString(hash.Sum(nil)) != sum {
		err = errors.New("it does not match its checksum; ask an admin to remove it from the folder files in the server's home, and send it again")
	}
	if err != nil {
		r.cache.Forget(sum)
		_ = os.Remove(path)
	}
	return err
}

func (r *Round) download(ctx context.Context, run, to string) error {
	body, err := r.server.GetInput(ctx, run)
	if err != nil {
		return err
	}
	defer body.Close()
	draft, err := os.CreateTemp(filepath.Dir(to), "draft-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = io.Copy(draft, body)
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), to)
}
