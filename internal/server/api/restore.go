package api

import (
	"context"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

func (h *handler) restoreRoutes() {
	route(h, operation{"get-restore", "GET /restore", fleet.RoleViewer, "See whether the site is in restore mode, and what is in doubt"}, h.getRestore)
	route(h, operation{"decide-doubt", "POST /restore/decisions", fleet.RoleAdmin, "Decide one doubt"}, h.decideDoubt)
	route(h, operation{"finish-restore", "POST /restore/finish", fleet.RoleAdmin, "End restore mode"}, h.finishRestore)
}

func (h *handler) getRestore(context.Context, caller, *struct{}) (api.Restore, error) {
	return view(h, func(s *control.State) (api.Restore, error) { return presentRestore(s), nil })
}

func (h *handler) decideDoubt(ctx context.Context, c caller, in *body[api.Decision]) (api.Doubt, error) {
	return write(ctx, h, c, in, func(tx *control.Tx) (api.Doubt, error) {
		d, err := tx.Decide(c.User, in.Body.Kind, in.Body.ID, in.Body.Choice)
		return presentDoubt(d), err
	})
}

func (h *handler) finishRestore(ctx context.Context, c caller, in *body[api.FinishRestore]) (api.Restore, error) {
	return write(ctx, h, c, in, func(tx *control.Tx) (api.Restore, error) {
		if err := tx.FinishRestore(c.Name, in.Body.Force); err != nil {
			return api.Restore{}, err
		}
		return presentRestore(tx.State), nil
	})
}

func presentRestore(s *control.State) api.Restore {
	shown := api.Restore{Doubts: each(s.Doubts(), presentDoubt)}
	if mode := s.RestoreMode(); mode != nil {
		shown.Restoring, shown.Since, shown.Cause = true, mode.Since, mode.Cause
	}
	return shown
}

func presentDoubt(d fleet.Doubt) api.Doubt {
	return api.Doubt{Kind: d.Kind, ID: d.ID, Name: d.Name, Node: d.Node, Why: d.Why, Choices: append([]string{}, d.Choices...)}
}
