package web

import (
	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
)

const leasesShown = 500

type leasesView struct {
	Leases      []api.Lease
	Ended, More bool
}

func leasesPage(v *visit) (_ renderer, err error) {
	view := leasesView{Ended: v.param("ended") != ""}
	view.Leases, err = client.Collect(v.api.Leases(v.ctx(), client.LeaseFilter{Ended: view.Ended, Limit: leasesShown}))
	view.More = len(view.Leases) == leasesShown
	return show("leases", "leases", "Leases", view), err
}

func servicesPage(v *visit) (renderer, error) {
	services, err := v.api.Services(v.ctx())
	return show("services", "services", "Services", services), err
}

type serviceView struct {
	api.Service
	Failures []runCard
	Timeline []api.Event
}

func servicePage(v *visit) (_ renderer, err error) {
	var view serviceView
	if view.Service, err = v.api.Service(v.ctx(), v.PathValue("service")); err != nil {
		return nil, err
	}
	runs, err := v.api.ServiceRuns(v.ctx(), view.Name, client.ServiceRunFilter{State: api.Failed, Limit: 5})
	if err != nil {
		return nil, err
	}
	if view.Failures = cards(runs, v.token.Manages(view.User)); len(runs) > 0 {
		view.Failures[0].Log.Open = view.State != api.ServiceRunning
	}
	view.Timeline, err = timeline(v, client.EventFilter{Service: view.Name})
	return show("service", "services", view.Name, view), err
}

type vmsView struct {
	VMs        []api.VM
	Recoveries []api.Event
}

func vmsPage(v *visit) (_ renderer, err error) {
	var view vmsView
	if view.VMs, err = v.api.VMs(v.ctx()); err != nil {
		return nil, err
	}
	view.Recoveries, err = timeline(v, client.EventFilter{Kind: "vm.recovered", Limit: 10})
	return show("vms", "vms", "VMs", view), err
}

type vmView struct {
	api.VM
	Boots    []runCard
	Timeline []api.Event
}

func vmPage(v *visit) (renderer, error) {
	detail, err := v.api.VM(v.ctx(), v.PathValue("vm"))
	if err != nil {
		return nil, err
	}
	view := vmView{VM: detail.VM}
	for _, boot := range detail.Boots {
		if boot.State == api.Failed {
			view.Boots = append([]runCard{{Run: boot}}, view.Boots...)
		}
	}
	view.Timeline, err = timeline(v, client.EventFilter{VM: view.Name, Limit: 2 * timelineShown})
	return show("vm", "vms", view.Name, view), err
}

func workloadPage(v *visit) (renderer, error) {
	runs, err := v.api.WorkloadFailures(v.ctx(), v.param("name"), runsShown)
	return show("workload", "faults", v.param("name"), cards(runs, false)), err
}

func secretsPage(v *visit) (renderer, error) {
	secrets, err := v.api.Secrets(v.ctx())
	return show("secrets", "secrets", "Secrets", secrets), err
}
