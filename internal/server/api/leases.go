package api

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/work/lease"
)

func (h *handler) leaseRoutes() {
	route(h, operation{"take-lease", "POST /leases", fleet.RoleUser, "Take whole nodes, all or none"}, h.takeLease)
	route(h, operation{"list-leases", "GET /leases", fleet.RoleViewer, "List leases, newest first"}, h.listLeases)
	route(h, operation{"get-lease", "GET /leases/{lease}", fleet.RoleViewer, "Get a lease, or wait for it to be granted"}, h.getLease)
	route(h, operation{"renew-lease", "POST /leases/{lease}/renew", fleet.RoleUser, "Have a lease last longer"}, h.renewLease)
	route(h, operation{"release-lease", "POST /leases/{lease}/release", fleet.RoleUser, "Give a lease's nodes back"}, h.releaseLease)
}

// maxNotices keeps a reply's header small, however many leases its user has.
const maxNotices = 10

// giveNotice tells a caller of their leases that are about to expire. A renewal or a release would be told what it has just made untrue.
func (h *handler) giveNotice(w http.ResponseWriter, r *http.Request, c caller) {
	if c.Role == fleet.RoleAgent || r.Method == http.MethodPost && strings.HasPrefix(r.URL.Path, api.Prefix+"/leases/") {
		return
	}
	notices := h.Notices.Of(c.Name)
	for _, notice := range notices[:min(len(notices), maxNotices)] {
		w.Header().Add(api.LeaseExpiringHeader, notice.String())
	}
}

// LeaseRef is the parameter that names a lease.
type LeaseRef struct {
	Lease string `path:"lease" doc:"An id, or a unique prefix of one."`
}

// parseTTL reads how long something is to last, or 0 if that is not said.
func parseTTL(what, text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	ttl, err := fleet.ParseDuration(text)
	if err != nil || ttl == 0 {
		return 0, fleet.Refuse(fleet.Invalid, "a %s cannot last for %.80q", what, text).Try("write a duration such as 12h or 30d")
	}
	return ttl, nil
}

func (h *handler) changeLease(ctx context.Context, c caller, request any, change func(*control.Tx) (lease.Lease, error)) (api.Lease, error) {
	return write(ctx, h, c, request, func(tx *control.Tx) (api.Lease, error) {
		l, err := change(tx)
		return presentLease(l), err
	})
}

func (h *handler) takeLease(ctx context.Context, c caller, in *body[api.LeaseRequest]) (api.Lease, error) {
	r := in.Body
	ttl, err := parseTTL("lease", r.TTL)
	if err != nil {
		return api.Lease{}, err
	}
	ask := lease.Ask{Flavor: r.Flavor, Class: r.ResourceClass, Names: r.Nodes, Count: r.Count, Holder: r.Holder, Description: r.Description, TTL: ttl, Wait: r.Wait}
	return h.changeLease(ctx, c, in, func(tx *control.Tx) (lease.Lease, error) { return lease.Take(tx, c.User, ask) })
}

func (h *handler) renewLease(ctx context.Context, c caller, in *struct {
	LeaseRef
	Body api.Renewal
}) (api.Lease, error) {
	ttl, err := parseTTL("lease", in.Body.TTL)
	if err != nil {
		return api.Lease{}, err
	}
	return h.changeLease(ctx, c, in, func(tx *control.Tx) (lease.Lease, error) { return lease.Renew(tx, c.User, in.Lease, ttl) })
}

func (h *handler) releaseLease(ctx context.Context, c caller, in *struct {
	LeaseRef
	Nodes []string `query:"nodes" json:",omitempty" doc:"Only these. The lease keeps the rest."`
}) (api.Lease, error) {
	return h.changeLease(ctx, c, in, func(tx *control.Tx) (lease.Lease, error) {
		if len(in.Nodes) > 0 {
			return lease.ReleasePart(tx, c.User, in.Lease, in.Nodes)
		}
		return lease.Release(tx, c.User, in.Lease)
	})
}

func (h *handler) getLease(ctx context.Context, _ caller, in *struct {
	LeaseRef
	Waiting
}) (api.Lease, error) {
	find := func() (lease.Lease, bool, error) {
		l, err := read(ctx, h, func(r store.Reader) (lease.Lease, error) { return lease.Find(r, in.Lease) })
		return l, l.State != lease.Waiting, err
	}
	l, settled, err := find()
	if err == nil && !settled {
		l, err = await(ctx, h, lease.Topic(l.ID), in.Waiting, find)
	}
	if err != nil {
		return api.Lease{}, err
	}
	shown, err := h.presentLeases([]lease.Lease{l})
	return shown[0], err
}

func (h *handler) listLeases(ctx context.Context, _ caller, in *struct {
	Paging
	Owner string `query:"owner"`
	Ended bool   `query:"ended" doc:"Include the leases that have ended."`
}) (page api.LeasePage, err error) {
	filter := lease.Filter{Owner: in.Owner, Ended: in.Ended, Limit: in.Limit}
	if err := in.cursor("%d", &filter.Before); err != nil {
		return page, err
	}
	leases, err := read(ctx, h, func(r store.Reader) ([]lease.Lease, error) { return lease.List(r, filter) })
	if err != nil {
		return page, err
	}
	if len(leases) == in.Limit {
		page.Next = strconv.FormatInt(leases[len(leases)-1].Seq, 10)
	}
	page.Leases, err = h.presentLeases(leases)
	return page, err
}

// presentLeases presents leases with why they wait, which only the live state knows.
func (h *handler) presentLeases(leases []lease.Lease) ([]api.Lease, error) {
	shown := each(leases, presentLease)
	return shown, h.Writer.View(func(s *control.State) error {
		for i := range shown {
			shown[i].Waiting = lease.Why(s, shown[i].ID)
		}
		return nil
	})
}

func presentLease(l lease.Lease) api.Lease {
	shown := api.Lease{
		ID: l.ID, Nodes: append([]string{}, l.Nodes...), Owner: l.Owner, Holder: l.Holder, Description: l.Description, State: string(l.State),
		AskedAt: l.Asked, GrantedAt: l.Granted, ExpiresAt: l.Expires, EndedAt: l.Ended,
	}
	if l.For != nil {
		shown.Job = l.For.ID
	}
	return shown
}
