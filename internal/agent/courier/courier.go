// Package courier moves runs' files between the server and a back end.
//
// It stands between the link and the back end. An assignment waits here until its
// input is on the node, and an outcome until the server has what its run kept.
// All that waits is dropped with its link: the next one's report brings the outcome
// again, and the answer to that the assignment. So nothing here has to be recovered.
//
// Its folder holds:
//
//	cache/SUM    inputs
//	inputs/RUN   a hard link to a run's input, until its outcome is acknowledged
//	outputs/RUN  what the back end has packed of a run's files, for as long
//	undelivered/RUN  the same of a pod, if the server would not take it
package courier

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/blob"
	"github.com/ostler-fleet/ostler/internal/link"
)

// maxUploads leaves the agent's other requests some of the turns that the server gives it.
const maxUploads = 4

// A Server is the other end. Its refusals wrap an *api.Error.
type Server interface {
	GetInput(ctx context.Context, run string) (io.ReadCloser, error)
	PutOutputs(ctx context.Context, run string, tree io.Reader) error
}

// A Courier looks after a node's copies of runs' files.
type Courier struct {
	// Inputs and Outputs are the folders in which a back end finds and leaves them, each named by its run.
	Inputs, Outputs string

	undelivered string
	uploads     *semaphore.Weighted
	cache       *blob.Cache
	log         *slog.Logger
}

// Open returns the courier of a folder, which it makes if need be.
func Open(dir string, log *slog.Logger) (*Courier, error) {
	c := &Courier{Inputs: filepath.Join(dir, "inputs"), Outputs: filepath.Join(dir, "outputs"), uploads: semaphore.NewWeighted(maxUploads), log: log}
	c.undelivered = filepath.Join(dir, "undelivered")
	err := errors.Join(os.MkdirAll(c.Inputs, 0o700), os.MkdirAll(c.Outputs, 0o700))
	if err == nil {
		c.cache, err = blob.OpenCache(filepath.Join(dir, "cache"))
	}
	return c, err
}

// A Round is a courier's work on one link.
type Round struct {
	*Courier
	ctx       context.Context
	server    Server
	transfers sync.WaitGroup

	// A back end may call Send with a lock that its Apply takes, so each way has a lock of its own.
	in  inbound
	out outbound
}

// Begin begins a round, which lasts until ctx ends. apply is the back end's, and send the link's.
func (c *Courier) Begin(ctx context.Context, server Server, apply func(link.Orders), send func(link.FromAgent)) *Round {
	return &Round{
		Courier: c, ctx: ctx, server: server,
		in:  inbound{apply: apply, waiting: make(map[string]*waiter)},
		out: outbound{send: send, sent: make(map[string]*shipment)},
	}
}

// Wait returns when the transfers of a round that has ended have stopped.
func (r *Round) Wait() { r.transfers.Wait() }

// sweep removes the files of the runs that a link's first report does not list.
func (r *Round) sweep(report *link.Report) {
	listed := make(map[string]bool)
	for _, k := range report.Keepers {
		for _, live := range k.Live {
			listed[live.Run] = true
		}
		for _, o := range k.Outcomes {
			listed[o.Run] = true
		}
	}
	for _, dir := range []string{r.Inputs, r.Outputs} {
		entries, _ := os.ReadDir(dir)
		for _, e := range entries {
			if !listed[e.Name()] {
				_ = os.Remove(filepath.Join(dir, e.Name()))
			}
		}
	}
}

// isFinal is false for a server that is busy, or that stands by.
func isFinal(status int) bool {
	return status >= http.StatusBadRequest && status < http.StatusInternalServerError && status != http.StatusTooManyRequests
}

// persist repeats a transfer until it works, the server refuses it, or it has been failing for a time.
// An outage of the server does not count, since that ends the round.
func persist(ctx context.Context, patience time.Duration, try func() error) error {
	var firstFailure time.Time
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 10*time.Second) {
		err := try()
		if firstFailure.IsZero() {
			firstFailure = time.Now()
		}
		refusal := (*api.Error)(nil)
		if err == nil || errors.As(err, &refusal) && isFinal(refusal.Status) || time.Since(firstFailure) > patience {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
