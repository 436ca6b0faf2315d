package vm

import (
	_ "embed"
	"strings"
	"sync"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// TableText is the recovery table, with tabs between its columns.
//
//go:embed recovery-table.tsv
var TableText string

// Table returns the recovery table, which is that of Nova's CrashUp proposal.
var Table = sync.OnceValue(func() (rows []api.RecoveryRow) {
	_, body, _ := strings.Cut(TableText, "\n")
	for line := range strings.Lines(body) {
		c := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		rows = append(rows, api.RecoveryRow{Operation: c[0], TaskState: c[1], VMState: c[2], PowerState: c[3], Cleanup: c[4], RecoveredState: c[5], Note: c[6]})
	}
	return rows
})

// RestoreTable says what restore mode makes of a VM in each power state.
var RestoreTable = []api.RestoreRow{
	{PowerState: "RUNNING", RecoveredState: "active"},
	{PowerState: "SHUTOFF", RecoveredState: "stopped"},
	{PowerState: "SHUTDOWN", RecoveredState: "stopped"},
	{PowerState: "PAUSED", RecoveredState: "paused"},
	{PowerState: "SUSPENDED", RecoveredState: "suspended"},
	{PowerState: "OTHERS", RecoveredState: "error"},
}

// PowerRescued is the table's word for a guest that is running from its rescue disk.
const PowerRescued fleet.PowerState = "RESCUED"

// synonyms are the table's other words for power states.
var synonyms = map[fleet.PowerState]fleet.PowerState{"ACTIVE": fleet.PowerRunning, "FAILED": fleet.PowerCrashed, "SHUTOFF": fleet.PowerShutdown}

func plain(p fleet.PowerState) fleet.PowerState {
	if same, ok := synonyms[p]; ok {
		return same
	}
	return p
}

// powerOf returns a domain's power state as the tables have it.
func powerOf(d fleet.Domain) fleet.PowerState {
	if d.Power == fleet.PowerRunning && d.Guest != nil && d.Guest.Rescue != nil {
		return PowerRescued
	}
	return d.Power
}

// A Verdict is the state that an interrupted operation leaves a VM in.
type Verdict struct {
	State   State
	Cleanup string
	Listed  bool // the table has a row for it
}

// Settle returns the table's verdict or, where it has no row, the safe one.
func Settle(task string, state State, power fleet.PowerState) Verdict {
	power = plain(power)
	for _, row := range Table() {
		if row.TaskState == task && State(row.VMState) == state && plain(fleet.PowerState(row.PowerState)) == power {
			return Verdict{State(row.RecoveredState), row.Cleanup, true}
		}
	}
	return Verdict{State: safeState(task, state, power)}
}

// safeState claims no more than the hypervisor shows, and gives up nothing that the VM still has.
func safeState(task string, state State, power fleet.PowerState) State {
	off := power == fleet.PowerShutdown || power == fleet.PowerCrashed
	switch {
	case power == fleet.PowerNone && task == taskDeleting:
		return Deleted
	case power == fleet.PowerNone && (task == taskOffloading || state == Shelved):
		return Shelved
	case state == Resized && task != taskConfirming && task != taskReverting && (off || power == fleet.PowerRunning):
		return Resized
	case off && (state == Error || state == SoftDeleted && task != taskRestoring):
		return state
	}
	return stateOf(power)
}

// stateOf returns the state of a VM of which only its power is known.
func stateOf(power fleet.PowerState) State {
	if power == fleet.PowerCrashed {
		return Stopped
	}
	return Restored(power)
}

// Restored returns what restore mode makes of a VM.
func Restored(power fleet.PowerState) State {
	if power == PowerRescued {
		return Rescued
	}
	for _, row := range RestoreTable {
		if plain(fleet.PowerState(row.PowerState)) == plain(power) {
			return State(row.RecoveredState)
		}
	}
	return Error
}
