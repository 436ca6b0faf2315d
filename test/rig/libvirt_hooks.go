package rig

import (
	"os"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/internal/agent"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/test/virt"
)

// PauseVariable names a file. When that holds "before VERB" or "after VERB", an agent that
// gets there renames it with ".reached" added, and goes no further until that is removed.
const PauseVariable = "OSTLER_TEST_PAUSE"

var agentHooks = agent.Hooks{Connector: virt.Connector, Around: pause}

func pause(call fleet.Call, done bool) {
	path, point := os.Getenv(PauseVariable), "before "+string(call.Verb)
	if done {
		point = "after " + string(call.Verb)
	}
	// Of the agents that share the file, only one can rename it.
	if wanted, _ := os.ReadFile(path); strings.TrimSpace(string(wanted)) != point || os.Rename(path, path+".reached") != nil {
		return
	}
	for range time.Tick(10 * time.Millisecond) {
		if _, err := os.Stat(path + ".reached"); err != nil {
			return
		}
	}
}
