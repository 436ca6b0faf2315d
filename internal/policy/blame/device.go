package blame

import (
	"fmt"
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

const (
	// DeviceRuns is how many of a node's runs with devices are weighed.
	DeviceRuns = 64
	// With no verdict on its node, a device must have failed so many tasks in a row, of work that has had so many successes on others.
	deviceStreak, deviceWitnesses = 5, 3
)

// A DeviceRun is an ended run that had some of its node's devices.
type DeviceRun struct {
	Run, Task string
	Work      fleet.Workload
	Devices   []fleet.Device
	Failed    bool
}

// A DeviceFault keeps one device out of service. Its JSON is a stored format.
type DeviceFault struct {
	Device fleet.Device `json:"device"`
	At     time.Time    `json:"at"`
	Reason string       `json:"reason"`
	Runs   []string     `json:"runs"`
}

// Culprit returns the one device that a node's failures follow, or nil. The runs are in the order in which
// they ended. verdict is the one that the last has brought on the node, if any, and steady are the
// devices of runs that have been going since before it began.
func Culprit(runs []DeviceRun, verdict *Verdict, steady []fleet.Device) *DeviceFault {
	var found *DeviceFault
	for _, device := range runs[len(runs)-1].Devices {
		if fault := follows(device, runs, verdict, steady); fault != nil && found != nil {
			return nil // they have always been together
		} else if fault != nil {
			found = fault
		}
	}
	return found
}

func follows(device fleet.Device, runs []DeviceRun, verdict *Verdict, steady []fleet.Device) *DeviceFault {
	resource, _ := device.Split()
	isPeer := func(d fleet.Device) bool { of, _ := d.Split(); return of == resource && d != device }
	var streak []DeviceRun
	peers, all := make(map[fleet.Workload]tally), tally{}
	for _, r := range runs {
		switch has := slices.Contains(r.Devices, device); {
		case has && r.Failed:
			streak = append(streak, r)
		case has:
			streak = nil
		case slices.ContainsFunc(r.Devices, isPeer):
			t := peers[r.Work]
			if t.all, all.all = t.all+1, all.all+1; r.Failed {
				t.failed, all.failed = t.failed+1, all.failed+1
			}
			peers[r.Work] = t
		}
	}
	fault, proving := &DeviceFault{Device: device}, make(map[string]bool)
	for _, r := range streak {
		if fault.Runs = append(fault.Runs, r.Run); peers[r.Work].failed == 0 && peers[r.Work].all >= deviceWitnesses {
			proving[r.Task] = true
		}
	}
	explains := verdict != nil && !slices.ContainsFunc(verdict.Runs, func(run string) bool { return !slices.Contains(fault.Runs, run) })
	fault.Reason = fmt.Sprintf("failed its last %d runs, while the node's other devices failed %d of %d", len(streak), all.failed, all.all)
	switch {
	case len(proving) >= deviceStreak, explains && 2*all.failed < all.all:
		return fault
	case explains && all.all == 0 && slices.ContainsFunc(steady, isPeer):
		fault.Reason = fmt.Sprintf("failed its last %d runs, while a run on another of the node's devices went on", len(streak))
		return fault
	}
	return nil
}
