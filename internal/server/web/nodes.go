package web

import (
	"slices"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
)

type nodeView struct {
	api.NodeDetail
	Guests   []api.VM
	Timeline []api.Event
}

// Troubled reports whether there is anything that bringing it up would clear.
func (v nodeView) Troubled() bool {
	return len(v.Holds) > 0 || v.Suspicion != "" || slices.ContainsFunc(v.Devices, func(d api.Device) bool { return d.Fault != "" })
}

func nodePage(v *visit) (_ renderer, err error) {
	var view nodeView
	if view.NodeDetail, err = v.api.Node(v.ctx(), v.PathValue("node")); err != nil {
		return nil, err
	}
	if view.VMs > 0 {
		vms, err := v.api.VMs(v.ctx())
		if err != nil {
			return nil, err
		}
		for _, vm := range vms {
			if vm.Node == view.Name {
				view.Guests = append(view.Guests, vm)
			}
		}
	}
	view.Timeline, err = timeline(v, client.EventFilter{Node: view.Name})
	return show("node", "fleet", view.Name, view), err
}

func markDown(v *visit) error {
	hold := v.api.MarkDown
	if v.param("drain") != "" {
		hold = v.api.Drain
	}
	_, err := hold(v.ctx(), v.PathValue("node"), v.param("reason"))
	return v.seeOther(link("nodes", v.PathValue("node")), err)
}

func bringUp(v *visit) error {
	_, err := v.api.BringUp(v.ctx(), v.PathValue("node"))
	return v.seeOther(link("nodes", v.PathValue("node")), err)
}
