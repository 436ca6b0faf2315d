package leader

import (
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/store"
)

const (
	attendEvery = 5 * time.Second
	silentAfter = 3 * attendEvery
	forgetAfter = 30 * 24 * time.Hour
)

// A Roll is a site's servers, as one of them last saw them. It is replaced, never changed.
type Roll struct {
	Servers []store.Server // the leader first
	Led     bool           // the first is known to lead
	// Addresses are those of all of them, in that order.
	Addresses []string
	// Away is set while the database does not answer.
	Away bool
}

// Alone returns the roll of a site that can have no standby.
func Alone(self store.Server) *Roll { return &Roll{Servers: []store.Server{self}, Led: true} }

func newRoll(servers []store.Server, leader string) *Roll {
	r := &Roll{Servers: servers}
	if i := slices.IndexFunc(servers, func(s store.Server) bool { return s.ID == leader }); i >= 0 {
		r.Servers, r.Led = slices.Concat(servers[i:i+1], servers[:i], servers[i+1:]), true
	}
	for _, s := range r.Servers {
		for _, address := range s.Addresses {
			if !slices.Contains(r.Addresses, address) {
				r.Addresses = append(r.Addresses, address)
			}
		}
	}
	return r
}

// List describes the servers.
func (r *Roll) List(now time.Time) []api.Server {
	all := []api.Server{}
	for i, s := range r.Servers {
		shown := api.Server{ID: s.ID, Addresses: s.Addresses, Host: s.Host, State: api.ServerStandby, SeenAt: now.Add(-s.Silent).UTC().Truncate(time.Second),
			SharesFiles: i == 0 || s.Folder != "" && s.Folder == r.Servers[0].Folder}
		if i == 0 && r.Led {
			shown.State = api.ServerLeader
		} else if s.Silent > silentAfter {
			shown.State = api.ServerSilent
		}
		all = append(all, shown)
	}
	return all
}
