package api

import (
	"context"
	"fmt"
	"slices"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/server/auth"
	"github.com/ostler-fleet/ostler/internal/store"
)

func (h *handler) tokenRoutes() {
	route(h, operation{"create-token", "POST /tokens", fleet.RoleAdmin, "Make a token"}, h.createToken)
	route(h, operation{"list-tokens", "GET /tokens", fleet.RoleAdmin, "List tokens, without their secrets"}, h.listTokens)
	route(h, operation{"revoke-token", "DELETE /tokens/{token}", fleet.RoleAdmin, "Revoke a token"}, h.revokeToken)
	route(h, operation{"get-self", "GET /self", fleet.RoleViewer, "Get the token that asks, without its secret"}, getSelf)
}

func getSelf(_ context.Context, c caller, _ *struct{}) (api.Token, error) {
	return presentToken(c.Token), nil
}

// A sealedToken is the reply to create-token as it may be stored.
type sealedToken struct {
	Token  api.Token
	Secret []byte
}

func (h *handler) createToken(ctx context.Context, c caller, in *body[api.TokenRequest]) (made api.NewToken, err error) {
	user := fleet.User{Name: in.Body.Name, Role: fleet.Role(in.Body.Role)}
	life, err := parseTTL("token", in.Body.TTL)
	if err != nil {
		return made, err
	}
	sealed, err := write(ctx, h, c, in, func(tx *control.Tx) (sealedToken, error) {
		token, secret, err := auth.CreateToken(tx, user, life, c.Name)
		if err != nil {
			return sealedToken{}, err
		}
		box, err := auth.Seal(secret, c.bearer)
		return sealedToken{presentToken(token), box}, err
	})
	if err != nil {
		return made, err
	}
	made.Token = sealed.Token
	if made.Secret, err = auth.Unseal(sealed.Secret, c.bearer); err != nil {
		return made, err
	}
	if user.Role == fleet.RoleAgent {
		made.Secret = link.JoinToken{Addresses: h.ways(), CA: h.Authority.Fingerprint(), Secret: made.Secret}.String()
		return made, nil
	}
	if made.Login = (client.Login{Addresses: h.ways(), CA: h.Authority.Fingerprint(), Token: made.Secret}).String(); made.Name != c.Name {
		made.Warning, err = view(h, func(s *control.State) (string, error) { return unconfinedWarning(s), nil })
	}
	return made, err
}

// unconfinedWarning is for a site that has more than one user.
func unconfinedWarning(s *control.State) string {
	var names []string
	for n := range s.Nodes() {
		if n.Facts.Slots > 0 && !n.Facts.Confined {
			names = append(names, n.Name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	where := slices.MinFunc(names, fleet.CompareNames)
	if len(names) > 1 {
		where += fmt.Sprintf(" and %d more", len(names)-1)
	}
	return "on " + where + ", jobs run with the agent's own powers, so anyone who may submit one can read the agent's keys, " +
		"and the server's too if it shares that account; start agents as root with --run-as USER before others use this site"
}

func (h *handler) listTokens(ctx context.Context, _ caller, _ *struct{}) ([]api.Token, error) {
	tokens, err := read(ctx, h, store.Tokens)
	return each(tokens, presentToken), err
}

func (h *handler) revokeToken(ctx context.Context, c caller, in *struct {
	Token string `path:"token" doc:"An id, or a unique prefix of one."`
}) (api.Token, error) {
	return write(ctx, h, c, in, func(tx *control.Tx) (api.Token, error) {
		token, err := auth.RevokeToken(tx, in.Token, c.Name)
		return presentToken(token), err
	})
}
