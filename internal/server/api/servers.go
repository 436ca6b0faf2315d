package api

import (
	"context"
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

func (h *handler) serverRoutes() {
	route(h, operation{"list-servers", "GET /servers", fleet.RoleViewer, "List the site's servers, the leader first"}, h.listServers)
	route(h, operation{"forget-server", "DELETE /servers/{server}", fleet.RoleAdmin, "Forget a server that is silent"}, h.forgetServer)
}

func (h *handler) listServers(context.Context, caller, *struct{}) ([]api.Server, error) {
	return h.Roll().List(time.Now()), nil
}

func (h *handler) forgetServer(ctx context.Context, c caller, in *struct {
	Server string `path:"server" doc:"Its id, or one of its addresses."`
}) (api.Server, error) {
	return write(ctx, h, c, in, func(tx *control.Tx) (api.Server, error) {
		for _, s := range h.Roll().List(tx.Now) {
			if s.ID != in.Server && !slices.Contains(s.Addresses, in.Server) {
				continue
			} else if s.State != api.ServerSilent {
				return s, fleet.Refuse(fleet.Conflict, "server %s is still there", s.Addresses[0]).Try("stop it, and wait until `ostler server list` shows it as silent")
			}
			tx.SQL.DeleteServer(s.ID)
			tx.Emit(fleet.Event{Kind: "server.forgotten", Actor: c.Name, Message: "forgot the server on " + s.Addresses[0]})
			return s, nil
		}
		return api.Server{}, fleet.Refuse(fleet.NotFound, "no server has the address or id %.80q", in.Server).Try("see them with: ostler server list")
	})
}

// ways returns the addresses for a join token or a login string: this server's, and then the others'.
func (h *handler) ways() []string {
	others := slices.DeleteFunc(slices.Clone(h.Roll().Addresses), func(address string) bool { return slices.Contains(h.Addresses, address) })
	return slices.Concat(h.Addresses, others)
}
