// Package ironic serves another program's API, as a translation onto ostler's own.
package ironic

import (
	"net/http"

	"github.com/ostler-fleet/ostler/internal/server/api"
)

// New returns the handler of its routes, which passes any other on.
func New(_ api.Handler, next http.Handler) http.Handler { return next }
