package hub

import (
	"net/http"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// Transfer serves the routes beneath link.Path, by which agents move files and migrations.
func (h *Hub) Transfer(http.ResponseWriter, *http.Request) error {
	return fleet.Refuse(fleet.NotFound, "there is no such route")
}

type transfers struct{}
