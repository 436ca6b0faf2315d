package cli

import (
	"os"
	"os/exec"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// sliceVariable names the systemd slice in which each of an agent's keepers gets a scope of its own.
const sliceVariable = "OSTLER_SLICE"

// inScope returns a keeper's command, made to run in a scope if the environment asks for that.
//
// KillMode=process is not enough to let a keeper outlive its agent's unit. Once a
// v2 cgroup limits its children it may take no process, so systemd could not start
// the next agent there. systemd-run becomes the command, with the same id and files.
func inScope(command ...string) ([]string, error) {
	slice := os.Getenv(sliceVariable)
	if slice == "" {
		return command, nil
	}
	run, err := exec.LookPath("systemd-run")
	if err != nil || os.Geteuid() != 0 {
		return nil, fleet.Refuse(fleet.Invalid, "%s is set, and that needs root and systemd-run", sliceVariable).Try("run the agent as root under systemd, or unset %s", sliceVariable)
	}
	return append([]string{run, "--scope", "--quiet", "--collect", "--slice=" + slice, "--description=ostler keeper and its runs",
		"--property=Delegate=yes", "--property=TasksMax=infinity", "--"}, command...), nil
}

// tellSystemd ends the wait of systemctl start, if this process is a unit of Type=notify.
func (a *app) tellSystemd() {
	if _, err := daemon.SdNotify(false, daemon.SdNotifyReady); err != nil {
		a.notef("warning: cannot tell systemd that the server is ready: %s", err)
	}
}
