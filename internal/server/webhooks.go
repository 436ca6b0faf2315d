package server

import (
	"context"

	"github.com/ostler-fleet/ostler/internal/server/api"
)

// announce delivers events to the site's webhooks, until ctx ends.
func (s *Server) announce(ctx context.Context) {
	api.Site{DB: s.db, Writer: s.writer, Log: s.opts.Log}.Announcer().Run(ctx)
}
