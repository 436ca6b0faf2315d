package api

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/server/auth"
	"github.com/ostler-fleet/ostler/internal/server/gate"
	"github.com/ostler-fleet/ostler/internal/store"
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
	err = h.DB.Read(r.Context(), func(db store.Reader) error {
		token, err = auth.Authenticate(db, secret, time.Now())
		return err
	})
	gate.Identify(r.Context(), token.Name)
	return token, err
}
