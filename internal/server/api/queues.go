package api

import (
	"context"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/work/queue"
)

func (h *handler) queueRoutes() {
	route(h, operation{"list-queues", "GET /queues", fleet.RoleViewer, "List the queues, which apply creates and updates, with their shares and use"},
		listing(h, func(s *control.State) []api.Queue { return queue.List(s, time.Now()) }))
	route(h, operation{"get-queue", "GET /queues/{queue}", fleet.RoleViewer, "Get a queue"}, h.getQueue)
	route(h, operation{"remove-queue", "DELETE /queues/{queue}", fleet.RoleAdmin, "Remove a queue that has no unfinished job"}, h.removeQueue)
}

// QueueRef is the parameter that names a queue.
type QueueRef struct {
	Queue string `path:"queue"`
}

func (h *handler) getQueue(_ context.Context, _ caller, in *QueueRef) (api.Queue, error) {
	return view(h, func(s *control.State) (api.Queue, error) { return queue.Get(s, in.Queue, time.Now()) })
}

func (h *handler) removeQueue(ctx context.Context, c caller, in *QueueRef) (api.Removed, error) {
	return write(ctx, h, c, in, func(tx *control.Tx) (api.Removed, error) {
		return api.Removed{Name: in.Queue}, queue.Remove(tx, c.Name, in.Queue)
	})
}
