// Package machine is what runners do to a lab's machines: reimage them, switch
// their power, and run playbooks and commands against them.
package machine

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/internal/config"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/evidence/ansible"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/lazy"
)

// The names of steps.
const (
	StepReimage  = "reimage"
	StepPlaybook = "playbook"
	StepCommand  = "command"
	StepPower    = "power"
)

// An Image is what a reimage is to install.
type Image struct {
	OS      string `json:"os,omitempty"`
	Version string `json:"version,omitempty"`
	SSHKey  string `json:"ssh_key,omitempty"`
}

var (
	imageWord = lazy.Regexp(`^([A-Za-z0-9][A-Za-z0-9._+-]{0,63})?$`)
	publicKey = lazy.Regexp(`^([a-z][a-z0-9@.-]+ [A-Za-z0-9+/]+=*( [A-Za-z0-9 @._+:-]*)?)?$`)
)

// Check lists what is wrong with an image. A user's words go to the site's own
// command, which runs with the agent's powers, so only plain ones are let through.
func (i Image) Check() (problems []fleet.Problem) {
	for _, f := range [][2]string{{"os_type", i.OS}, {"os_version", i.Version}} {
		if !imageWord().MatchString(f[1]) {
			problems = append(problems, fleet.Problem{Field: f[0], Cause: f[0] + " is not a plain word", Remedy: "use up to 64 letters, digits and the marks . _ + -"})
		}
	}
	if !publicKey().MatchString(i.SSHKey) || len(i.SSHKey) > 8<<10 {
		problems = append(problems, fleet.Problem{Field: "ssh_key", Cause: "ssh_key is not one public key", Remedy: "give the one line of a .pub file, with a plain comment or none"})
	}
	return problems
}

func address(n *control.Node) string { return cmp.Or(n.Inventory.Address, n.Name) }

// Reimage returns the step that reimages a node, or false if its class has no command for that.
func Reimage(lab config.Lab, n *control.Node, image Image, owner string) (control.Step, bool) {
	how, ok := lab.Reimage[n.ResourceClass]
	return control.Step{
		Name: StepReimage, Targets: []string{n.Name},
		Workload: fleet.Workload{Name: StepReimage + " " + n.ResourceClass},
		Gate:     "the reimages of class " + n.ResourceClass, Limit: how.Parallel,
		Launch: fleet.Launch{Command: how.Command, Timeout: how.Timeout, Trusted: true, MaxArchive: lab.MaxArchive, Env: []string{
			"OSTLER_TARGET=" + n.Name, "OSTLER_TARGET_ADDRESS=" + address(n), "OSTLER_RESOURCE_CLASS=" + n.ResourceClass,
			"OSTLER_OS=" + image.OS, "OSTLER_OS_VERSION=" + image.Version, "OSTLER_OWNER=" + owner, "OSTLER_SSH_KEY=" + image.SSHKey,
		}, Paths: map[string]string{"OSTLER_ARCHIVE": fleet.ArchiveFolder}},
	}, ok
}

// power returns the step that switches a node's power, or reads it. The password travels only in its environment.
func power(lab config.Lab, n *control.Node, action string) control.Step {
	controller, _ := json.Marshal(n.Inventory.Power) // strings always marshal
	step := control.Step{Name: StepPower, Subject: n.Name, Launch: fleet.Launch{
		Command: []string{"bmc", action}, Self: true, Trusted: true,
		Timeout: 3 * lab.PowerTimeout, // a cycle waits twice, and says best itself why it gave up
		Env:     []string{"OSTLER_POWER=" + string(controller), "OSTLER_TARGET=" + n.Name, "OSTLER_POWER_TIMEOUT=" + lab.PowerTimeout.String()},
	}}
	if action != PowerStatus {
		step.Targets = []string{n.Name}
	}
	return step
}

// ansibleDefaults are Ansible's own, with $HOME for ~. It looks ~ up in the
// password file, where an account such as nobody has no home, while a run always has $HOME.
var ansibleDefaults = []string{
	"ANSIBLE_HOME=$HOME/.ansible", "ANSIBLE_REMOTE_TMP=$HOME/.ansible/tmp", "ANSIBLE_SSH_CONTROL_PATH_DIR=$HOME/.ansible/cp",
}

// Against returns a step of a user's own, which has the targets in its
// environment and as an Ansible inventory, and whose failure log is read.
func Against(lab config.Lab, name string, launch fleet.Launch, work fleet.Workload, nodes []*control.Node) control.Step {
	const inventory, plugins = "inventory.yaml", "callback_plugins"
	step := control.Step{Name: name, Workload: work, Launch: launch}
	var hosts []ansible.Host
	var addresses []string
	for _, n := range nodes {
		step.Targets, addresses = append(step.Targets, n.Name), append(addresses, address(n))
		hosts = append(hosts, ansible.Host{Name: n.Name, Address: n.Inventory.Address})
	}
	l := &step.Launch
	l.Env = slices.Concat(ansibleDefaults, l.Env, []string{"OSTLER_TARGETS=" + strings.Join(step.Targets, " "), "OSTLER_TARGET_ADDRESSES=" + strings.Join(addresses, " ")})
	l.Files = map[string]string{inventory: ansible.Inventory(hosts), path.Join(plugins, ansible.PluginFile): ansible.Plugin}
	l.Paths = map[string]string{
		"OSTLER_ARCHIVE": fleet.ArchiveFolder, "OSTLER_INVENTORY": inventory,
		"ANSIBLE_INVENTORY": inventory, "ANSIBLE_CALLBACK_PLUGINS": plugins, "ANSIBLE_FAILURE_LOG": fleet.FailureLogFile,
		// The account that runs playbooks may have no home that it can write in.
		"ANSIBLE_LOCAL_TEMP": "ansible-tmp",
	}
	l.MaxArchive = lab.MaxArchive
	return step
}
