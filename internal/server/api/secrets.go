package api

import (
	"cmp"
	"context"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/work/secret"
)

func (h *handler) secretRoutes() {
	route(h, operation{"list-secrets", "GET /secrets", fleet.RoleViewer, "List the secrets that your work may take, without their values"}, h.listSecrets)
	route(h, operation{"set-secret", "PUT /secrets/{secret}", fleet.RoleUser, "Give a secret of your own a value"}, h.setSecret)
	route(h, operation{"share-secret", "PUT /secrets/{secret}/sharing", fleet.RoleUser, "Say whose work may take a secret of your own"}, h.shareSecret)
	route(h, operation{"remove-secret", "DELETE /secrets/{secret}", fleet.RoleUser, "Remove a secret that no unfinished work takes"}, h.removeSecret)
	route(h, operation{"reset-secret-key", "POST /secret-key/reset", fleet.RoleAdmin, "Give up a lost key, and the values that it encrypted"}, h.resetSecretKey)
}

// SecretRef is the parameter that names a secret.
type SecretRef struct {
	Secret string `path:"secret" doc:"Its name, without its owner."`
}

func (h *handler) listSecrets(_ context.Context, c caller, _ *struct{}) ([]api.Secret, error) {
	return view(h, func(s *control.State) ([]api.Secret, error) { return secret.List(s, c.User), nil })
}

func (h *handler) setSecret(ctx context.Context, c caller, in *struct {
	SecretRef
	Body api.SecretValue
}) (api.Secret, error) {
	// A hash of the request is stored with its idempotency key, and guesses at the value could be tried against that.
	request := *in
	request.Body.Value = nil
	return write(ctx, h, c, request, func(tx *control.Tx) (api.Secret, error) {
		return secret.Set(tx, c.Name, in.Secret, in.Body.Value, (*secret.Sharing)(in.Body.Sharing))
	})
}

func (h *handler) shareSecret(ctx context.Context, c caller, in *struct {
	SecretRef
	Body api.Sharing
}) (api.Secret, error) {
	return write(ctx, h, c, in, func(tx *control.Tx) (api.Secret, error) {
		return secret.Share(tx, c.User, in.Secret, secret.Sharing(in.Body))
	})
}

func (h *handler) removeSecret(ctx context.Context, c caller, in *struct {
	SecretRef
	Owner string `query:"owner" doc:"By default, you."`
}) (api.Secret, error) {
	return write(ctx, h, c, in, func(tx *control.Tx) (api.Secret, error) {
		return secret.Remove(tx, c.User, fleet.SecretName{Owner: cmp.Or(in.Owner, c.Name), Name: in.Secret})
	})
}

func (h *handler) resetSecretKey(ctx context.Context, c caller, in *struct{}) ([]api.Secret, error) {
	return write(ctx, h, c, in, func(tx *control.Tx) ([]api.Secret, error) { return secret.ResetKey(tx, c.Name) })
}
