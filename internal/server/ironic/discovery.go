package ironic

import (
	"net/http"
	"slices"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/work/inventory"
)

// conductor is the name of the one conductor, which is the server.
const conductor = "ostler"

// Clients read the first two before they show a token, so those say nothing of the site.
var discoveryRoutes = []route{
	{"GET /{$}", "", http.StatusOK, func(c *call) (any, error) {
		return object{"name": raw("OpenStack Ironic API"), "description": raw("Served by ostler."), "default_version": raw(c.v1()), "versions": raw([]object{c.v1()})}, nil
	}},
	{"GET /v1", "", http.StatusOK, func(c *call) (any, error) {
		root := object{"id": raw("v1"), "links": c.v1()["links"], "version": raw(c.v1()),
			"media_types": raw(object{"base": raw("application/json"), "type": raw("application/vnd.openstack.ironic.v1+json")})}
		for name, since := range map[string]int{"nodes": 1, "chassis": 1, "drivers": 1, "allocations": sinceAllocations} {
			if c.version >= since {
				root[name] = raw(c.links(name + "/"))
			}
		}
		return root, nil
	}},
	{"GET /v1/drivers", fleet.RoleViewer, http.StatusOK, func(c *call) (any, error) {
		drivers := []object{}
		for _, name := range inventory.Drivers {
			if c.URL.Query().Get("type") != "classic" {
				drivers = append(drivers, c.driver(name))
			}
		}
		return object{"drivers": raw(drivers)}, nil
	}},
	{"GET /v1/drivers/{driver}", fleet.RoleViewer, http.StatusOK, func(c *call) (any, error) {
		if name := c.PathValue("driver"); slices.Contains(inventory.Drivers, name) {
			return c.driver(name), nil
		}
		return nil, c.notOffered()
	}},
}

func (c *call) v1() object {
	return object{"id": raw("v1"), "links": raw(c.links("")[:1]), "status": raw("CURRENT"), "min_version": raw(versionName(1)), "version": raw(versionName(maxVersion))}
}

func (c *call) driver(name string) object {
	return object{"name": raw(name), "hosts": raw([]string{conductor}), "type": raw("dynamic"), "links": raw(c.links("drivers/" + name))}
}
