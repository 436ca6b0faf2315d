package control

import (
	"fmt"
	"slices"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/blame"
)

// devices is what a node knows of its own, beside its facts and its standing.
type devices struct {
	nextDevice int               // they take turns, so that a failure which follows one is not its work's
	deviceRuns []blame.DeviceRun // the latest, since the server started
}

// DeviceUsers returns the id of the live run that has each device, whether or not the server has given that run up.
func (n *Node) DeviceUsers() map[fleet.Device]string {
	users := make(map[fleet.Device]string)
	for _, run := range n.runs {
		for _, d := range run.Devices {
			users[d] = run.ID
		}
	}
	for _, stray := range n.strays {
		if stray.Origin != nil {
			for _, d := range stray.Origin.Devices {
				users[d] = stray.Run
			}
		}
	}
	return users
}

// faultyDevices returns those that are out of service, of those that it still has.
func (n *Node) faultyDevices() (faulty []fleet.Device) {
	for _, f := range n.standing.Devices {
		if slices.Contains(n.Facts.Devices.List(), f.Device) {
			faulty = append(faulty, f.Device)
		}
	}
	return faulty
}

func (n *Node) hadFaultyDevice(run *fleet.Run) bool {
	return slices.ContainsFunc(n.standing.Devices, func(f blame.DeviceFault) bool { return slices.Contains(run.Devices, f.Device) })
}

// giveDevices chooses free ones for a request that the placer has found room for.
func (n *Node) giveDevices(request fleet.Counts) (given []fleet.Device) {
	if request == "" {
		return nil
	}
	all, users, faulty, wanted := n.Facts.Devices.List(), n.DeviceUsers(), n.faultyDevices(), request.Map()
	var places []int
	for i := range all {
		at := (n.nextDevice + i) % len(all)
		if resource, _ := all[at].Split(); wanted[resource] > 0 && users[all[at]] == "" && !slices.Contains(faulty, all[at]) {
			wanted[resource]--
			places = append(places, at)
		}
	}
	if len(places) > 0 {
		n.nextDevice = places[len(places)-1] + 1
	}
	for _, at := range slices.Sorted(slices.Values(places)) {
		given = append(given, all[at])
	}
	return given
}

// weighDevices counts an ended run for or against its devices. If one of them explains the
// node's failures, it returns that in place of the verdict on the node, and clears the node.
func (tx *Tx) weighDevices(run *fleet.Run, verdict *blame.Verdict) (*blame.DeviceFault, *blame.Verdict) {
	n := tx.Machine(run)
	if len(run.Devices) == 0 || n == nil || !tellsOfNode(run) || n.hadFaultyDevice(run) {
		return nil, verdict
	}
	work, _ := tx.kinds[run.Kind].(Weighed).Workload(run)
	n.deviceRuns = append(n.deviceRuns[max(len(n.deviceRuns)+1-blame.DeviceRuns, 0):],
		blame.DeviceRun{Run: run.ID, Task: fmt.Sprint(run.Work, "/", run.Task), Work: work, Devices: run.Devices, Failed: run.State == fleet.Failed})
	if run.State != fleet.Failed {
		return nil, verdict
	}
	var steady []fleet.Device
	for _, other := range n.runs {
		if other.Assigned.Before(run.Assigned) {
			steady = append(steady, other.Devices...)
		}
	}
	fault := blame.Culprit(n.deviceRuns, verdict, steady)
	if fault == nil {
		return nil, verdict
	}
	n.deviceRuns = slices.DeleteFunc(n.deviceRuns, func(r blame.DeviceRun) bool { return slices.Contains(r.Devices, fault.Device) })
	if tx.site.Blame.Observe {
		tx.Emit(fleet.Event{Kind: "device.convicted", Node: n.Name, Message: fmt.Sprintf("%s %s. Nothing is done, since blame.mode is observe", fault.Device, fault.Reason)})
		return nil, verdict
	}
	tx.ledger.note(note{Reset: n.Name})
	n.standing.Pace = blame.Pace{}
	tx.withdrawDevice(n, *fault)
	return fault, nil
}

// withdrawDevice takes one out of service, until a person brings its node up.
func (tx *Tx) withdrawDevice(n *Node, fault blame.DeviceFault) {
	fault.At = tx.Now
	standing := n.standing
	standing.Devices = append(slices.Clip(standing.Devices), fault)
	tx.setStanding(n, standing)
	tx.nodeChanged(n, fleet.Event{Kind: "device.down", Message: fmt.Sprintf("%s %s. Runs: %s", fault.Device, fault.Reason, shortIDs(fault.Runs))})
}

// withdrawStuck keeps a run's devices from the next, if its processes have outlasted SIGKILL.
func (tx *Tx) withdrawStuck(run *fleet.Run, o fleet.Outcome) {
	if outlived(o) {
		for _, d := range run.Devices {
			tx.withdrawDevice(tx.host(run), blame.DeviceFault{Device: d, Reason: "still has a process that outlasted SIGKILL", Runs: []string{run.ID}})
		}
	}
}
