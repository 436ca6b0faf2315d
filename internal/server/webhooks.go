package server

import (
	"context"

	"github.com/ostler-fleet/ostler/internal/server/api"
)

// announce delivers events to the site's webhooks, until ctx ends.
func (t *term) announce(ctx context.Context) {
	api.Site{DB: t.db, Writer: t.writer, Log: t.opts.Log}.Announcer().Run(ctx)
}
