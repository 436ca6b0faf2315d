package ironic

import (
	"net/http"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/work/baremetal"
)

var stateRoutes = []route{
	{"GET /v1/nodes/{node}/states", fleet.RoleViewer, http.StatusOK, ofNode(func(c *call, n node) (any, error) {
		states := nodes.present(c, n, []string{"console_enabled", "last_error", "power_state", "provision_state",
			"target_power_state", "target_provision_state", "provision_updated_at", "raid_config", "target_raid_config"})
		delete(states, "links")
		return states, nil
	})},
	{"PUT /v1/nodes/{node}/states/power", fleet.RoleUser, http.StatusAccepted, setPower},
	{"PUT /v1/nodes/{node}/states/provision", fleet.RoleUser, http.StatusAccepted, setProvision},
	{"PUT /v1/nodes/{node}/maintenance", fleet.RoleAdmin, http.StatusAccepted, setMaintenance},
	{"DELETE /v1/nodes/{node}/maintenance", fleet.RoleAdmin, http.StatusAccepted, func(c *call) (any, error) {
		return c.act(func(tx *control.Tx, n *control.Node) error { return baremetal.EndMaintenance(tx, c.user.Name, n) })
	}},
}

var powerActions = map[string]string{"power on": "on", "power off": "off", "rebooting": "cycle"}

func setPower(c *call) (any, error) {
	var in struct {
		Target  string `json:"target"`
		Timeout int    `json:"timeout"`
	}
	if err := decode(c.body, &in); err != nil {
		return nil, err
	}
	action, known := powerActions[in.Target]
	if !known {
		return nil, invalid("use power on, power off or rebooting", "ostler does not offer the power target %.80q", in.Target)
	} else if in.Timeout != 0 {
		return nil, invalid("leave it out; the site's settings have one for all", "a change of power cannot have its own timeout")
	}
	return c.begin(func(tx *control.Tx, n *control.Node) error { return baremetal.Switch(tx, c.user, n, action) })
}

func setProvision(c *call) (any, error) {
	var in struct {
		Target      string `json:"target"`
		ConfigDrive any    `json:"configdrive"`
		CleanSteps  any    `json:"clean_steps"`
	}
	if err := decode(c.body, &in); err != nil {
		return nil, err
	} else if in.ConfigDrive != nil || in.CleanSteps != nil {
		return nil, invalid("leave them out, and give a key as instance_info's ssh_key", "ostler offers neither config drives nor clean steps")
	}
	if in.Target == "manage" || in.Target == "provide" {
		if err := c.needs(sinceManage, "the target "+in.Target); err != nil {
			return nil, err
		}
	}
	return c.begin(func(tx *control.Tx, n *control.Node) error { return baremetal.Provision(tx, c.user, n, in.Target) })
}

// begin runs a command whose outcome the caller is to look for in the node's states.
func (c *call) begin(command func(*control.Tx, *control.Node) error) (any, error) {
	n, err := c.change(command)
	if err == nil {
		c.header.Set("Location", c.links("nodes/" + n.UUID() + "/states")[0].Href)
	}
	return nil, err
}

func setMaintenance(c *call) (any, error) {
	var in struct {
		Reason string `json:"reason"`
	}
	if err := decode(c.body, &in); err != nil && len(c.body) > 0 {
		return nil, err
	}
	return c.act(func(tx *control.Tx, n *control.Node) error { return baremetal.Maintain(tx, c.user.Name, n, in.Reason) })
}
