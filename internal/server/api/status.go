package api

import (
	"context"
	"fmt"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/server/auth"
	"github.com/ostler-fleet/ostler/internal/server/insight"
	"github.com/ostler-fleet/ostler/internal/store"
)

func (h *handler) statusRoutes() {
	route(h, operation{"get-status", "GET /status", fleet.RoleViewer, "See the fleet at a glance, and what is wrong with it"}, h.getStatus)
	route(h, operation{"get-version", "GET /version", fleet.RoleViewer, "Get a version that changes with every commit, or wait for it to"}, h.getVersion)
	route(h, operation{"get-trend", "GET /failures/trend", fleet.RoleViewer, "Count failures over time, by category and blame"}, h.getTrend)
	route(h, operation{"get-faults", "GET /failures/faults", fleet.RoleViewer, "Set workloads against nodes, with their rates of failure"}, h.getFaults)
	route(h, operation{"create-sign-in-link", "POST /sign-in-links", fleet.RoleViewer, "Make a link that signs one browser in to the dashboard"}, h.createLink)
}

func (h *handler) getStatus(ctx context.Context, c caller, in *struct {
	Nodes bool `query:"nodes" doc:"List each class's nodes."`
}) (api.Status, error) {
	webhooks, err := read(ctx, h, store.Webhooks)
	if err != nil {
		return api.Status{}, err
	}
	return insight.Status(h.Writer, h.Roll().List(time.Now()), webhooks, h.Notices.Of(c.Name), in.Nodes, time.Now())
}

func (h *handler) getVersion(ctx context.Context, _ caller, in *struct {
	After string `query:"after" doc:"With wait: hold the request while the site has this version."`
	Waiting
}) (api.Version, error) {
	return await(ctx, h, control.TopicCommits, in.Waiting, func() (api.Version, bool, error) {
		stamp, err := view(h, func(s *control.State) (fleet.Stamp, error) { return s.Stamp(), nil })
		version := fmt.Sprintf("%s-%d-%d", stamp.Epoch, stamp.Term, stamp.Commit)
		return api.Version{Version: version}, version != in.After, err
	})
}

// Span is the parameter of a question about the recent past.
type Span struct {
	Span string `query:"span" default:"24h" doc:"How far back to look, from 5m to 90d."`
}

func (s Span) duration() (time.Duration, error) {
	d, err := fleet.ParseDuration(s.Span)
	if err != nil || d < store.FailurePeriod || d > 90*24*time.Hour {
		return 0, fleet.Refuse(fleet.Invalid, "span must be from 5m to 90d, not %.80q", s.Span).Try("write it as 1h, 24h or 7d")
	}
	return d, nil
}

func (h *handler) getTrend(ctx context.Context, _ caller, in *Span) (api.Trend, error) {
	span, err := in.duration()
	if err != nil {
		return api.Trend{}, err
	}
	return read(ctx, h, func(r store.Reader) (api.Trend, error) { return insight.Trend(r, span, time.Now()) })
}

func (h *handler) getFaults(ctx context.Context, _ caller, in *Span) (api.Faults, error) {
	span, err := in.duration()
	if err != nil {
		return api.Faults{}, err
	}
	nodes, err := view(h, func(s *control.State) (map[string]insight.Candidate, error) { return insight.Candidates(s), nil })
	if err != nil {
		return api.Faults{}, err
	}
	return read(ctx, h, func(r store.Reader) (api.Faults, error) { return insight.Faults(r, nodes, time.Now().Add(-span)) })
}

func (h *handler) createLink(ctx context.Context, c caller, in *struct{}) (api.SignInLink, error) {
	c.key = "" // a stored reply would hold the code, and a spare link does no harm
	return write(ctx, h, c, in, func(tx *control.Tx) (api.SignInLink, error) {
		code, expires := auth.CreateLink(tx, c.Token)
		return api.SignInLink{Path: "/sign-in?code=" + code, ExpiresAt: expires}, nil
	})
}
