package api

import (
	"cmp"
	"context"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/config"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/classify"
	"github.com/ostler-fleet/ostler/internal/server/insight"
	"github.com/ostler-fleet/ostler/internal/store"
)

func (h *handler) ruleRoutes() {
	route(h, operation{"suggest-rules", "GET /rules/suggestions", fleet.RoleViewer, "Group the failures that have no rule, and draft one for each group"}, h.suggestRules)
	route(h, operation{"try-rules", "POST /rules/trial", fleet.RoleViewer, "Try draft rules on the latest failures, and change nothing"}, h.tryRules)
}

func (h *handler) rules() (*classify.Classifier, error) {
	return view(h, func(s *control.State) (*classify.Classifier, error) { return s.Site().Classifier, nil })
}

func (h *handler) suggestRules(ctx context.Context, c caller, in *struct {
	Limit int `query:"limit" default:"1000" minimum:"1" maximum:"10000" doc:"How many of the latest to read."`
}) (api.Suggestions, error) {
	rules, err := h.rules()
	if err != nil {
		return api.Suggestions{}, err
	}
	return read(ctx, h, func(r store.Reader) (api.Suggestions, error) { return insight.Suggest(r, c.User, rules, in.Limit) })
}

func (h *handler) tryRules(ctx context.Context, c caller, in *body[api.Draft]) (api.Trial, error) {
	draft, err := config.ParseDraft(cmp.Or(in.Body.Name, "the draft"), in.Body.File)
	if err != nil {
		return api.Trial{}, refuseMistakes(err)
	}
	rules, err := h.rules()
	if err != nil {
		return api.Trial{}, err
	}
	return insight.Try(ctx, h.DB, c.User, rules, draft, cmp.Or(in.Body.Limit, 1000))
}
