package api

import (
	"bufio"
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/ostler-fleet/ostler/internal/backup"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

const (
	backupType = "application/octet-stream"
	// backupStall ends a download that is not being read, since its snapshot keeps the database's log from shrinking.
	backupStall = time.Minute
)

func (h *handler) backupRoutes() {
	spec := h.declare(operation{"get-backup", "GET /backup", fleet.RoleAdmin, "Download a backup of the site"})
	spec.Responses = map[string]*huma.Response{"200": {Description: "OK", Content: map[string]*huma.MediaType{backupType: {}}}}
	huma.Register(h.api, spec, func(context.Context, *struct{}) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: func(ctx huma.Context) {
			_, w := humago.Unwrap(ctx)
			h.sendBackup(ctx.Context(), w)
		}}, nil
	})
}

func (h *handler) sendBackup(ctx context.Context, w http.ResponseWriter) {
	c, out := ctx.Value(callerKey{}).(caller), &download{w: w}
	defer func() { _ = http.NewResponseController(w).SetWriteDeadline(time.Time{}) }()
	w.Header().Set("Content-Type", backupType)
	buffered := bufio.NewWriterSize(out, 64<<10)
	err := h.DB.Dump(ctx, buffered, backup.Header{Taken: time.Now().UTC(), Port: h.Port, Addresses: h.Addresses})
	if err == nil {
		err = buffered.Flush()
	}
	switch {
	case err == nil:
		// A database that takes no writes is all the more worth a backup, so this may fail.
		_ = h.Writer.Do(ctx, func(tx *control.Tx) error {
			tx.Emit(fleet.Event{Kind: "backup.taken", Actor: c.Name, Message: "downloaded a backup"})
			return nil
		})
	case !out.begun:
		writeError(w, h.explain(ctx, err))
	default:
		h.Log.Warn("a backup was cut short", "user", c.Name, "error", err)
		panic(http.ErrAbortHandler) // so that no client takes it for whole
	}
}

type download struct {
	w     http.ResponseWriter
	begun bool
}

func (d *download) Write(p []byte) (int, error) {
	d.begun = true
	_ = http.NewResponseController(d.w).SetWriteDeadline(time.Now().Add(backupStall))
	return d.w.Write(p)
}
