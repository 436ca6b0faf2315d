package api

import (
	"net/http"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// metricsPath is at the root, where Prometheus looks by default.
const metricsPath = "/metrics"

func errCannotScrape(t fleet.Token) *fleet.Refusal {
	return fleet.Refuse(fleet.Forbidden, "this needs the role %s, and the token of %s has the role %s", fleet.RoleViewer, t.Name, t.Role).
		Try("make one for Prometheus: ostler token create --role viewer --name prometheus")
}

func (h *handler) metricsRoutes() {
	h.mux.HandleFunc("GET "+metricsPath, func(w http.ResponseWriter, r *http.Request) {
		if c := r.Context().Value(callerKey{}).(caller); !c.Role.Allows(fleet.RoleViewer) {
			writeError(w, present(errCannotScrape(c.Token)))
			return
		}
		h.Metrics.ServeHTTP(w, r)
	})
}
