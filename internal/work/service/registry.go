package service

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// Published is what it takes to tell whether the registry has changed.
type Published struct {
	Version int               `json:"version"`
	Digest  string            `json:"digest"`
	Roles   map[string]string `json:"roles,omitempty"` // a digest of each one's ready endpoints
}

// registry returns the service's endpoints, and the instances that are listed as ready.
func (s *Service) registry(f Fleet) (r api.Registry, listed map[*Instance]bool) {
	r = api.Registry{Service: s.Name, Version: s.Registry.Version, Roles: make(map[string][]api.Endpoint), Booting: make(map[string][]api.Endpoint)}
	listed = make(map[*Instance]bool)
	for _, role := range s.roles() {
		ready, booting, taken := []api.Endpoint{}, []api.Endpoint{}, make(map[int]bool)
		for _, i := range s.of(role.Name) {
			if i.Status == nil || i.Stopping || taken[i.Index] {
				continue
			}
			e := api.Endpoint{Index: i.Index, Node: i.Node, Host: f.Node(i.Node).Host, Ports: i.ports()}
			if i.Status.Ready {
				ready, listed[i], taken[i.Index] = append(ready, e), true, true
			} else {
				booting = append(booting, e)
			}
		}
		for _, list := range [][]api.Endpoint{ready, booting} {
			slices.SortStableFunc(list, func(a, b api.Endpoint) int { return cmp.Compare(a.Index, b.Index) })
		}
		r.Roles[role.Name], r.Booting[role.Name] = ready, booting
	}
	return r, listed
}

func (i *Instance) ports() map[string]int {
	ports := make(map[string]int)
	if i.Status != nil {
		maps.Copy(ports, i.Status.Ports)
	}
	return ports
}

// publish brings the registry up to date, and reports whether it has changed.
// If a role that reconfigures has, the instances that were not the change are to be told.
func (s *Service) publish(f Fleet) (r api.Registry, changed bool) {
	r, listed := s.registry(f)
	r.Version = 0
	now := Published{Version: s.Registry.Version, Digest: digest(r), Roles: make(map[string]string)}
	tell := false
	for _, role := range s.spec().Roles {
		now.Roles[role.Name] = digest(r.Roles[role.Name])
		tell = tell || role.OnFailure == Reconfigure && now.Roles[role.Name] != s.Registry.Roles[role.Name]
	}
	for _, i := range s.Instances {
		joined := listed[i] && !i.Listed && s.program(i).OnFailure == Reconfigure
		if i.Listed = listed[i]; tell && (s.Up || s.Stumbled) && !joined && !i.leaving() {
			i.Notices++
		}
	}
	if changed = now.Digest != s.Registry.Digest; changed {
		now.Version++
	}
	s.Registry, r.Version = now, now.Version
	return r, changed
}

func bulletinOf(r api.Registry) fleet.Bulletin {
	text, _ := json.Marshal(r) // its types cannot fail
	return fleet.Bulletin{JSON: string(text) + "\n", Env: r.Env()}
}
