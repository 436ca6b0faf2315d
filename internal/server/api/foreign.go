package api

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/server/auth"
)

// Identify returns the token that a client of another program's API shows: as the
// password of Basic authentication, in X-Auth-Token, or as a bearer token.
func (h Handler) Identify(r *http.Request) (token fleet.Token, err error) {
	_, password, _ := r.BasicAuth()
	secret := cmp.Or(strings.TrimSpace(password), auth.Bearer(r), strings.TrimSpace(r.Header.Get("X-Auth-Token")))
	// A browser remembers a password, and would show it for any site's page.
	if http.NewCrossOriginProtection().Check(r) != nil {
		return token, fleet.Refuse(fleet.Forbidden, "the request came from a page of another site").Try("use the API from a program")
	}
	return h.tokenOf(r, secret)
}

// Admit returns the user whom Identify finds, if they have a role.
func (h Handler) Admit(r *http.Request, role fleet.Role) (fleet.User, error) {
	token, err := h.Identify(r)
	if err == nil && !token.Role.Allows(role) {
		err = lacksRole(token.User, role).Try("ask an admin to do it, or for another token")
	}
	return token.User, err
}

func lacksRole(user fleet.User, role fleet.Role) *fleet.Refusal {
	return fleet.Refuse(fleet.Forbidden, "this needs the role %s, and the token of %s has the role %s", role, user.Name, user.Role)
}
