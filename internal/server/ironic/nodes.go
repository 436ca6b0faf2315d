package ironic

import (
	"net/http"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/work/baremetal"
	"github.com/ostler-fleet/ostler/internal/work/inventory"
)

var nodeRoutes = []route{
	{"GET /v1/nodes", fleet.RoleViewer, http.StatusOK, func(c *call) (any, error) { return listNodes(c, false) }},
	{"GET /v1/nodes/detail", fleet.RoleViewer, http.StatusOK, func(c *call) (any, error) { return listNodes(c, true) }},
	{"GET /v1/nodes/{node}", fleet.RoleViewer, http.StatusOK, ofNode(nodes.show)},
	{"POST /v1/nodes", fleet.RoleAdmin, http.StatusCreated, createNode},
	{"PATCH /v1/nodes/{node}", fleet.RoleUser, http.StatusOK, patchNode},
	{"DELETE /v1/nodes/{node}", fleet.RoleAdmin, http.StatusNoContent, func(c *call) (any, error) {
		return c.act(func(tx *control.Tx, n *control.Node) error { return baremetal.Remove(tx, c.user.Name, n) })
	}},
}

// allNodes only copies while the writer waits. Sorting and presenting come after.
func (c *call) allNodes() (all []node, err error) {
	err = c.site.Writer.View(func(s *control.State) error { all = baremetal.All(s); return nil })
	return all, err
}

func listNodes(c *call, detail bool) (any, error) {
	all, err := c.allNodes()
	if err != nil {
		return nil, err
	}
	return nodes.page(c, all, detail)
}

// find returns the node that the path names.
func (c *call) find(s *control.State) (*control.Node, error) {
	ref := c.PathValue("node")
	if _, isUUID := inventory.ParseUUID(ref); !isUUID && c.version < sinceNames {
		return nil, fleet.Refuse(fleet.NotFound, "%.80q is not a UUID, and nodes have no names in version 1.%d", ref, c.version).Try("ask for 1.%d or later", sinceNames)
	}
	return baremetal.Find(s, ref)
}

// ofNode serves what show makes of the node that the path names.
func ofNode(show func(*call, node) (any, error)) func(*call) (any, error) {
	return func(c *call) (any, error) {
		var n node
		if err := c.site.Writer.View(func(s *control.State) error {
			live, err := c.find(s)
			if err == nil {
				n = baremetal.Copy(live)
			}
			return err
		}); err != nil {
			return nil, err
		}
		return show(c, n)
	}
}

// change runs a command on the node that the path names, and returns the node as that leaves it.
func (c *call) change(command func(*control.Tx, *control.Node) error) (node, error) {
	return write(c, func(tx *control.Tx) (node, error) {
		n, err := c.find(tx.State)
		if err != nil {
			return nil, err
		}
		err = command(tx, n)
		return baremetal.Copy(n), err
	})
}

// act is change for a request whose reply has no body.
func (c *call) act(command func(*control.Tx, *control.Node) error) (any, error) {
	_, err := c.change(command)
	return nil, err
}

func createNode(c *call) (any, error) {
	var members object
	if err := decode(c.body, &members); err != nil {
		return nil, err
	}
	// Clients spell out fields that cannot be set here. That is harmless while they ask for what the node gets anyway.
	settable := object{}
	_ = decode(raw(baremetal.Settings{}), &settable) // it has just been marshalled
	blank := &baremetal.Node{Node: fleet.Node{Enrolment: fleet.Enrolment{Driver: members.Text("driver")}}}
	for name, value := range members {
		f, known := nodes.fields[name]
		if err := c.needs(f.since, "the field "+name); err != nil {
			return nil, err
		} else if known && settable[name] == nil && name != "uuid" && string(value) == string(raw(f.get(c, blank))) {
			delete(members, name)
		}
	}
	var in struct {
		baremetal.Settings
		UUID string `json:"uuid"`
	}
	if err := decodeMembers(members, &in); err != nil {
		return nil, err
	}
	stage := fleet.StageEnroll
	if c.version < sinceEnroll {
		stage = fleet.StageAvailable
	}
	n, err := write(c, func(tx *control.Tx) (node, error) {
		n, err := baremetal.Enrol(tx, c.user.Name, in.UUID, stage, in.Settings)
		if err != nil {
			return nil, err
		}
		return baremetal.Copy(n), nil
	})
	if err != nil {
		return nil, err
	}
	return nodes.created(c, n), nil
}

func patchNode(c *call) (any, error) {
	var edits []edit
	if err := decode(c.body, &edits); err != nil {
		return nil, err
	} else if len(c.URL.Query()) > 0 {
		return nil, invalid("leave out reset_interfaces, since interfaces follow the driver", "a patch takes no parameters")
	}
	for _, e := range edits {
		name := e.steps()[0]
		if name == "traits" {
			return nil, invalid("use the node's /traits", "traits cannot be patched")
		} else if name == "driver_info" && c.user.Role != fleet.RoleAdmin { // or its refusals would tell what is in it
			return nil, fleet.Refuse(fleet.Forbidden, "driver_info is for admins").Try("ask one")
		} else if err := c.needs(nodes.fields[name].since, "the field "+name); err != nil {
			return nil, err
		}
	}
	n, err := c.change(func(tx *control.Tx, n *control.Node) error {
		settings, err := patched(baremetal.Copy(n).Settings(), edits)
		if err != nil {
			return err
		}
		return baremetal.Change(tx, c.user, n, settings)
	})
	if err != nil {
		return nil, err
	}
	return nodes.present(c, n, nil), nil
}
