package api

import (
	"context"

	"github.com/danielgtaylor/huma/v2"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

func (h *handler) archiveRoutes() {
	const path = "/runs/{run}/archive"
	route(h, operation{"read-archive", "GET " + path, fleet.RoleUser, "Read what a step left, as a gzipped tar"}, h.readArchive)
	// Bytes are sent as they are, though the document would call them JSON.
	h.api.OpenAPI().Paths[path].Get.Responses["200"].Content = map[string]*huma.MediaType{"application/x-gzip": {}}
}

func (h *handler) readArchive(ctx context.Context, c caller, in *RunRef) ([]byte, error) {
	run, err := h.runFor(ctx, c, in.Run)
	if err != nil {
		return nil, err
	} else if run.Archive == "" {
		return nil, fleet.Refuse(fleet.NotFound, "run %s has no archive", fleet.ShortID(run.ID)).Try("only a step that has ended, and left files in its archive folder, has one")
	}
	data, err := h.Archives.Get(run.Archive)
	if err != nil {
		h.Log.Error("an archive could not be read", "run", run.ID, "error", err)
		return nil, fleet.Refuse(fleet.NotFound, "the archive of run %s is missing or damaged", fleet.ShortID(run.ID)).Try("ask an admin to see the server's log, and the folder archives in its home")
	}
	return data, nil
}
