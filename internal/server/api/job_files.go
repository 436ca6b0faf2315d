package api

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/archive"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/work/job"
)

const (
	inputsPath = api.Prefix + "/inputs"
	treeType   = "application/gzip"
)

func (h *handler) jobFileRoutes() {
	route(h, operation{"get-file-limits", "GET /file-limits", fleet.RoleViewer, "Read the limits on an input, and on what a run keeps"},
		func(context.Context, caller, *struct{}) (api.FileLimits, error) {
			l, err := h.fileLimits()
			return api.FileLimits{MaxInputBytes: int64(l.MaxInput), MaxOutputBytes: int64(l.MaxOutput), MaxEntries: l.MaxEntries}, err
		})
	route(h, operation{"send-input", "POST /inputs", fleet.RoleUser, "Send a job's input, as a gzipped tar in the request's body"}, h.sendInput)
	route(h, operation{"find-input", "GET /inputs/{checksum}", fleet.RoleUser, "Ask whether an input need not be sent again"}, h.findInput)

	h.treeRoute(operation{"read-files", "GET /runs/{run}/files", fleet.RoleUser, "Download what a run has kept, as a gzipped tar"}, Handler{h}.SendFiles)
	h.treeRoute(operation{"read-leftovers", "GET /runs/{run}/leftovers", fleet.RoleUser, "Download the files that a run has left on its node, as a gzipped tar"}, h.sendLeftovers)
}

// treeRoute declares a route that streams a gzipped tar of a run's files.
func (h *handler) treeRoute(op operation, send func(http.ResponseWriter, *http.Request, fleet.Token, string) error) {
	spec := h.declare(op)
	spec.Responses = map[string]*huma.Response{"200": {Description: "OK", Content: map[string]*huma.MediaType{treeType: {}}}}
	huma.Register(h.api, spec, func(_ context.Context, in *RunRef) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: func(ctx huma.Context) {
			r, w := humago.Unwrap(ctx)
			if err := send(w, r, ctx.Context().Value(callerKey{}).(caller).Token, in.Run); err != nil {
				writeError(w, h.explain(ctx.Context(), err))
			}
		}}, nil
	})
}

func (h *handler) fileLimits() (fleet.FileLimits, error) {
	return view(h, func(s *control.State) (fleet.FileLimits, error) { return s.Site().Agent.Files.FileLimits, nil })
}

func (h *handler) sendInput(ctx context.Context, c caller, in *upload) (api.File, error) {
	limits, err := h.fileLimits()
	if err != nil {
		return api.File{}, err
	}
	sum, err := h.Hub.StoreTree(in.from, archive.InputLimit(limits), func(sum string) error {
		return h.Writer.Do(ctx, func(tx *control.Tx) error {
			tx.SQL.NoteInput(sum, c.Name, tx.Now)
			tx.Emit(fleet.Event{Kind: "file.sent", Actor: c.Name, Message: fmt.Sprintf("sent the input %.12s", sum)})
			return nil
		})
	})
	return api.File{Checksum: sum}, err
}

// findInput gives one answer for an input that is another's and one that is nobody's, so it tells nothing of other people's files.
func (h *handler) findInput(ctx context.Context, c caller, in *struct {
	Checksum string `path:"checksum" pattern:"^[0-9a-f]{64}$" doc:"The SHA-256 of the gzipped tar."`
}) (api.File, error) {
	allowed, err := read(ctx, h, func(r store.Reader) (bool, error) { return store.MayUseInput(r, in.Checksum, c.Name, time.Now()) })
	if err == nil && (!allowed || !h.Hub.Files.Has(in.Checksum)) {
		err = fleet.Refuse(fleet.NotFound, "the server has no input %.12s from %s", in.Checksum, c.Name).Try("send it to POST /inputs")
	}
	return api.File{Checksum: in.Checksum}, err
}

// SendFiles answers with what a run has kept, as an attachment, unless it returns an error.
// The dashboard calls it too, since its client within the process would hold all of it in memory.
func (h Handler) SendFiles(w http.ResponseWriter, r *http.Request, token fleet.Token, id string) error {
	if !token.Role.Allows(fleet.RoleUser) {
		return fleet.Refuse(fleet.Forbidden, "a viewer may not read a run's files").Try("ask its owner or an admin")
	}
	run, err := h.runFor(r.Context(), caller{Token: token}, id)
	if err != nil {
		return err
	}
	short := fleet.ShortID(run.ID)
	if run.Kept == nil || run.Kept.Files == 0 {
		return fleet.Refuse(fleet.NotFound, "run %s has kept no files", short).Try("only a run that has ended, and left files that match its job's output paths, has any")
	}
	sum, err := read(r.Context(), h.handler, func(db store.Reader) (string, error) { sum, _, err := store.OutputsOf(db, run.ID); return sum, err })
	if err != nil {
		return err
	} else if !h.Hub.Files.Has(sum) {
		return fleet.Refuse(fleet.NotFound, "the files of run %s are missing", short).Try("ask an admin to put back the folder files in the server's home")
	}
	file, err := os.Open(h.Hub.Files.Path(sum))
	if err != nil {
		return err
	}
	defer file.Close()
	w.Header().Set("Content-Type", treeType)
	w.Header().Set("Content-Disposition", `attachment; filename="`+short+`.tar.gz"`)
	http.ServeContent(w, r, "", time.Time{}, file)
	return nil
}

// sendLeftovers passes on the files that a run has left, from its node. The server keeps no copy.
func (h *handler) sendLeftovers(w http.ResponseWriter, r *http.Request, token fleet.Token, id string) error {
	run, err := h.runFor(r.Context(), caller{Token: token}, id)
	if err != nil {
		return err
	}
	request := link.LeftoversRequest{WithSent: run.Kept.Incomplete()}
	if run.Kind == job.Kind && run.Step == "" && run.Pod == "" && run.Label.Category == fleet.CategoryInternal && run.Label.Subcategory == string(fleet.PodMissing) {
		j, err := read(r.Context(), h, func(db store.Reader) (job.Job, error) { return job.Get(db, run.Work) })
		if err != nil {
			return err
		}
		if len(j.Spec.Secrets) > 0 {
			return fleet.Refuse(fleet.Conflict, "run %s died before its files could be checked for its secrets", fleet.ShortID(run.ID)).Try("look in its scratch folder on node %s", run.Node)
		}
		request.Unlisted = true
		request.HadInput = j.Spec.Files.HasInput()
	} else if !run.Kept.HasLeftovers() && !run.Kept.Incomplete() {
		return fleet.Refuse(fleet.NotFound, "run %s has left no files on its node", fleet.ShortID(run.ID)).Try("only a run that has ended, and wrote files that were not sent back, has any")
	}
	return h.Hub.Leftovers(r.Context(), run, request, func(tree io.Reader) {
		w.Header().Set("Content-Type", treeType)
		_, _ = io.Copy(w, tree) // A reader finds a gzipped stream that was cut short.
	})
}

func presentKept(k *fleet.Kept) *api.Kept {
	if k == nil {
		return nil
	}
	shown := &api.Kept{Files: k.Files, Bytes: int64(k.Size), LeftOut: k.LeftOut, Unmatched: k.Unmatched, SkippedLinks: k.SkippedLinks}
	if left := k.Leftovers; left != nil {
		shown.Leftovers = &api.Leftovers{Files: left.Files, Bytes: int64(left.Size), Withheld: left.Withheld, ExcessFiles: left.ExcessFiles, ExcessBytes: int64(left.ExcessSize)}
	}
	return shown
}
