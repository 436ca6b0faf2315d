package api

import (
	"net/http"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// metricsRoutes serves the metrics at the root, where Prometheus looks by default.
func (h *handler) metricsRoutes() {
	h.mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		if c := r.Context().Value(callerKey{}).(caller); !c.Role.Allows(fleet.RoleViewer) {
			writeError(w, h.explain(r.Context(), lacksRole(c.User, fleet.RoleViewer).
				Try("make one for Prometheus: ostler token create --role viewer --name prometheus")))
			return
		}
		h.Metrics.ServeHTTP(w, r)
	})
}
