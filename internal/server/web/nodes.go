package web

import (
	"slices"
	"strings"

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

// Shown returns the ids of the holds and the faulty devices that the page shows, with spaces between.
func (v nodeView) Shown() string {
	var ids []string
	for _, h := range v.Holds {
		ids = append(ids, h.ID)
	}
	for _, d := range v.Devices {
		if d.Fault != "" {
			ids = append(ids, d.Resource+"="+d.ID)
		}
	}
	return strings.Join(ids, " ")
}

// Several reports whether the page shows more than one thing to lift.
func (v nodeView) Several() bool { return strings.Contains(v.Shown(), " ") }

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

// bringUp lifts only the holds that the page's form names, and so none that was placed after the page was drawn.
func bringUp(v *visit) error {
	which := api.Lift{Holds: strings.Fields(v.param("holds"))}
	which.Shown = v.param("only") == "" || len(which.Holds) == 0
	_, err := v.api.Lift(v.ctx(), v.PathValue("node"), which)
	return v.seeOther(link("nodes", v.PathValue("node")), err)
}
