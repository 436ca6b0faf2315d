package vm

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

var update = flag.Bool("update", false, "write the recovery tables into the manual")

// The rows are stated here a second time, by outcome, so that a slip in the table shows.
func TestTheTableHasItsRows(t *testing.T) {
	want := map[State][]string{
		Error: {
			"scheduling building NIL", "block_device_mapping building NIL", "networking building NIL", "spawning building NIL", "rescuing error FAILED",
			"rebuild active SHUTDOWN", "rebuild_block_device_mapping active SHUTDOWN", "resize_migrating active RUNNING", "resize_migrating active SHUTDOWN",
			"resize_migrated stopped SHUTDOWN", "resize_finish stopped SHUTDOWN", "resize_reverting resized SHUTDOWN", "restoring active SHUTDOWN", "migrating active SHUTDOWN",
		},
		Active: {
			"spawning building ACTIVE", "deleting active ACTIVE", "soft-deleting active ACTIVE", "rescuing active RUNNING", "unrescuing rescued RUNNING",
			"rebuild active RUNNING", "rebuild_spawning active RUNNING", "resize_prep active RUNNING", "resize_finish stopped RUNNING", "resize_reverting resized RUNNING",
			"resize_confirming resized RUNNING", "image_backup active RUNNING", "restoring active RUNNING", "migrating active RUNNING", "shelve active RUNNING",
			"shelving_image_pending_upload active RUNNING", "shelving_image_uploading active RUNNING", "shelving_offloading active RUNNING", "unshelving active RUNNING",
		},
		Stopped: {
			"spawning building SHUTDOWN", "deleting stopped SHUTDOWN", "soft-deleting stopped SHUTDOWN", "rescuing active SHUTDOWN", "unrescuing rescued SHUTDOWN",
			"rebuild_spawning active SHUTDOWN", "resize_confirming resized SHUTDOWN",
		},
		Deleted: {"deleting active NIL", "deleting stopped NIL"},
		Rescued: {"unrescuing rescued RESCUED"},
	}
	for _, task := range []string{"image_snapshot", "image_pending_upload", "image_uploading", "image_backup", "image_live_snapshot"} {
		for state, power := range map[State]string{Active: "RUNNING", Stopped: "SHUTDOWN", Paused: "PAUSED", Suspended: "SUSPENDED"} {
			want[state] = append(want[state], task+" "+string(state)+" "+power)
		}
	}
	rows := 0
	for state, cases := range want {
		for _, c := range cases {
			key := strings.Fields(c)
			if rows++; Settle(key[0], State(key[1]), fleet.PowerState(key[2])).State != state || !Settle(key[0], State(key[1]), plain(fleet.PowerState(key[2]))).Listed {
				t.Errorf("%s: got %+v, want %s", c, Settle(key[0], State(key[1]), fleet.PowerState(key[2])), state)
			}
		}
	}
	if rows != 63 || len(Table()) != 63 {
		t.Errorf("checked %d rows of %d", rows, len(Table()))
	}
	for power, state := range map[fleet.PowerState]State{"RUNNING": Active, "SHUTOFF": Stopped, "SHUTDOWN": Stopped, "PAUSED": Paused, "SUSPENDED": Suspended, "OTHERS": Error, "CRASHED": Error, "NIL": Error} {
		if got := Restored(power); got != state {
			t.Errorf("restore mode makes %s of %s, want %s", got, power, state)
		}
	}
}

func TestEveryOtherCombinationHasASafeAnswer(t *testing.T) {
	var tasks []string
	for _, row := range Table() {
		tasks = append(tasks, row.TaskState)
	}
	possible := map[fleet.PowerState][]State{
		fleet.PowerRunning: {Active, Resized}, PowerRescued: {Rescued}, fleet.PowerPaused: {Paused}, fleet.PowerSuspended: {Suspended},
		fleet.PowerShutdown: {Stopped, Resized, SoftDeleted, Error}, fleet.PowerCrashed: {Stopped, Resized, SoftDeleted, Error},
		fleet.PowerNone: {Deleted, Shelved, Error}, fleet.PowerUnknown: {Error},
	}
	states := []State{Building, Active, Stopped, Paused, Suspended, Rescued, Resized, Shelved, SoftDeleted, Deleted, Error}
	rapid.Check(t, func(t *rapid.T) {
		task := rapid.OneOf(rapid.SampledFrom(tasks), rapid.SampledFrom([]string{"powering-on", "rebooting", "attaching"}), rapid.String()).Draw(t, "task")
		for _, state := range states {
			for power, answers := range possible {
				got := Settle(task, state, power)
				if !got.Listed && (!slices.Contains(answers, got.State) || got.State == Deleted && task != taskDeleting) {
					t.Fatalf("%s, %s and %s give %s", task, state, power, got.State)
				}
			}
		}
	})
}

func TestTheManualHasTheTables(t *testing.T) {
	const path, begin = "../../../docs/vm-recovery.md", "<!-- The rest is written by: go test ./internal/work/vm -update -->\n"
	tables := "\n## The recovery table\n\n"
	for i, line := range strings.Split(strings.TrimSuffix(TableText, "\n"), "\n") {
		if tables += "| " + strings.ReplaceAll(line, "\t", " | ") + " |\n"; i == 0 {
			tables += strings.Repeat("| --- ", 7) + "|\n"
		}
	}
	tables += "\n## The table for restore mode\n\n| power_state | recovered_state |\n| --- | --- |\n"
	for _, row := range RestoreTable {
		tables += "| " + row.PowerState + " | " + row.RecoveredState + " |\n"
	}
	page, err := os.ReadFile(path)
	prose, have, found := strings.Cut(string(page), begin)
	if *update && found {
		have, err = tables, os.WriteFile(path, []byte(prose+begin+tables), 0o644)
	}
	if err != nil || have != tables {
		t.Errorf("%s does not have the tables as they are (%v); run: go test ./internal/work/vm -update", path, err)
	}
}
