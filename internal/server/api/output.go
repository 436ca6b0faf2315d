package api

import (
	"context"
	"fmt"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/work/job"
	"github.com/ostler-fleet/ostler/internal/work/service"
)

func (h *handler) outputRoutes() {
	route(h, operation{"get-run", "GET /runs/{run}", fleet.RoleViewer, "Get a run of any kind of work"}, h.getRun)
	route(h, operation{"read-output", "GET /runs/{run}/output", fleet.RoleUser, "Read a run's output from its node"}, h.readOutput)
	route(h, operation{"stream-output", "POST /runs/{run}/output", fleet.RoleUser, "Make a run its job's last attempt, before passing its output on"}, h.streamOutput)
}

// RunRef is the parameter that names a run.
type RunRef struct {
	Run string `path:"run" doc:"A run's whole id."`
}

func findRun(r store.Reader, id string) (fleet.Run, error) {
	run, found, err := store.Run(r, id)
	if err == nil && !found {
		err = fleet.Refuse(fleet.NotFound, "no run has the id %.80q", id).Try("see a job's runs with: ostler job show ID -o json")
	}
	return run, err
}

func (h *handler) getRun(ctx context.Context, _ caller, in *RunRef) (api.Run, error) {
	run, err := read(ctx, h, func(r store.Reader) (fleet.Run, error) {
		var where store.Where
		where.Prefix("id", in.Run)
		ids, err := store.Select(r, store.Column[string], "SELECT id FROM runs"+where.String()+" LIMIT 2", where.Args...)
		if err == nil && len(ids) == 1 && len(in.Run) >= fleet.ShortIDLength { // as events shorten it
			return findRun(r, ids[0])
		}
		return findRun(r, in.Run)
	})
	return presentRun(run), err
}

func (h *handler) readOutput(ctx context.Context, c caller, in *struct {
	RunRef
	Offset int64 `query:"offset" minimum:"0" doc:"Counts bytes printed, on both streams together."`
	Waiting
}) (api.Output, error) {
	wait, err := in.duration()
	if err != nil {
		return api.Output{}, err
	}
	run, err := h.runFor(ctx, c, in.Run)
	if err != nil {
		return api.Output{}, err
	}
	var output link.Output
	answered := false
	if !hasNoMore(run, in.Offset) && h.reachable(run) {
		output, answered = h.Hub.Read(ctx, run.Agent, link.Read{Run: run.ID, Offset: in.Offset, Wait: wait})
	}
	if !run.Reported && (output.Done || output.Gone) {
		// The node sent the outcome before this answer, so it is committed by the time that a later command is.
		if err := h.Writer.Do(ctx, func(*control.Tx) error { return nil }); err != nil {
			return api.Output{}, err
		}
		if run, err = h.runFor(ctx, c, in.Run); err != nil {
			return api.Output{}, err
		}
	}
	short := output.Done && output.Next < run.OutputSize
	var why string
	switch {
	case !answered:
		why = "cannot be reached"
	case output.Error != "":
		why = "cannot read it: " + output.Error
	case output.Gone:
		why = "no longer has it, or had no room for it"
	case short && output.Next == in.Offset:
		why = "had no room for the rest of it"
	default:
		pieces := each(output.Pieces, func(p link.Piece) api.Piece { return api.Piece(p) })
		return api.Output{Skipped: output.Skipped, Pieces: pieces, Next: output.Next, Done: output.Done && !short}, nil
	}
	return h.storedOutput(ctx, run, in.Offset, fmt.Sprintf("node %s %s", run.Node, why))
}

func (h *handler) streamOutput(ctx context.Context, c caller, in *RunRef) (api.Streaming, error) {
	c.key = "" // To ask twice does no harm, so no reply needs storing.
	return write(ctx, h, c, in, func(tx *control.Tx) (api.Streaming, error) {
		last, err := job.Stream(tx, c.User, in.Run)
		return api.Streaming{Last: last}, err
	})
}

// runFor returns a run whose output the caller may read.
func (h *handler) runFor(ctx context.Context, c caller, id string) (fleet.Run, error) {
	return read(ctx, h, func(r store.Reader) (fleet.Run, error) {
		run, err := findRun(r, id)
		if err != nil {
			return run, err
		}
		switch run.Kind {
		case job.Kind:
		case service.Kind:
			return run, service.AuthoriseOutput(r, c.User, run)
		case fleet.ReportedKind:
			return run, fleet.Refuse(fleet.NotFound, "job %s was only reported to ostler", run.Work).Try("see its own scheduler's archive")
		case fleet.SightedKind:
			return run, fleet.Refuse(fleet.NotFound, "pod %s is not ostler's, and a guard reads no logs", run.Pod).Try("use kubectl logs")
		default:
			op, err := control.FindOperation(r, run.Operation)
			if err == nil && !c.Manages(op.Owner) {
				err = fleet.Refuse(fleet.Forbidden, "the run is a step of %s's %s", op.Owner, op.Name).Try("ask them or an admin")
			}
			return run, err
		}
		j, err := job.Get(r, run.Work)
		if err != nil {
			return run, err
		}
		return run, j.Authorise(c.User, "read the output of")
	})
}

// reachable goes through the writer's lock, so a commit that has assigned a
// run has also sent it by the time that its node is asked about it.
func (h *handler) reachable(run fleet.Run) bool {
	reachable, _ := view(h, func(s *control.State) (bool, error) {
		n, err := s.Node(run.Node)
		if a, gone := s.Agent(run.Agent); gone == nil { // a pod's output is with its cluster's agent
			n, err = a.Own(), nil
		}
		return err == nil && n.Reachable(), nil
	})
	return reachable
}

func hasNoMore(run fleet.Run, offset int64) bool { return run.Reported && offset >= run.OutputSize }

// storedOutput answers without the run's node, from the tail in its evidence.
func (h *handler) storedOutput(ctx context.Context, run fleet.Run, offset int64, why string) (api.Output, error) {
	switch {
	case hasNoMore(run, offset):
		return api.Output{Pieces: []api.Piece{}, Next: offset, Done: true}, nil
	case !run.State.Ended():
		return api.Output{}, fleet.Refuse(fleet.Unavailable, "the run's output cannot be shown: %s", why).Try("try again when the node is back")
	}
	tail, err := read(ctx, h, func(r store.Reader) ([]byte, error) {
		evidence, _, err := store.Evidence(r, run.ID)
		return evidence.Output, err
	})
	if err != nil {
		return api.Output{}, err
	} else if len(tail) == 0 {
		return api.Output{}, fleet.Refuse(fleet.NotFound, "the run's output cannot be shown: %s", why).
			Try("only a failed run's tail is stored on the server; retention.output says how long nodes keep the rest")
	}
	start := max(run.OutputSize-int64(len(tail)), 0)
	return api.Output{
		Skipped: max(start-offset, 0),
		Pieces:  []api.Piece{{Data: tail[min(max(offset-start, 0), int64(len(tail))):]}},
		Next:    run.OutputSize, Done: true,
		Note: "this is the tail that the server stored, since " + why,
	}, nil
}
