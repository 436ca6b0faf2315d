package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
)

// wordCompleter says what a word in a usage line stands for, or returns nil.
// NAME and ID are one of what the command's group is about.
func (a *app) wordCompleter(cmd *cobra.Command, word string) completer {
	path, noun := pathOf(cmd)
	switch path + " " + word {
	case "node add NODE", "vm boot NAME", "vm snapshot IMAGE": // what is being made
		return nothing
	case "job cancel JOB":
		return a.live(jobsIn(api.Running, api.Queued))
	case "job retry JOB":
		return a.live(jobsIn(api.Failed, api.Cancelled, api.Preempted))
	}
	switch word {
	case "FILE", "COMMAND":
		return files
	case "DIR", "FOLDER":
		return folders
	case "COUNT", "URL", "VALUE", "STRING":
		return nothing
	case "EXAMPLE":
		return exampleNames
	case "USER":
		return a.live(userNames)
	case "ROLE":
		return a.live(roleNames)
	case "INDEX":
		return a.live(instanceIndexes)
	case "ADDRESS":
		return a.live(silentServers)
	case "DOMAIN":
		return a.live(domainNames)
	case "NAME", "ID":
		if cmd.Name() == "add" || cmd.Name() == "create" {
			return nothing
		} else if noun == "restore" {
			return a.live(doubtIDs)
		}
		return a.nounCompleter(cmd.Root(), noun, word == "ID")
	}
	if strings.Contains(word, "|") {
		return oneOf(strings.Split(word, "|")...)
	}
	return a.nounCompleter(cmd.Root(), strings.ToLower(word), false)
}

// flagCompleter says what a flag's value is. One that is named for a noun, as --flavor is, takes one of those.
func (a *app) flagCompleter(cmd *cobra.Command, name, usage string) completer {
	path, noun := pathOf(cmd)
	switch path + " --" + name {
	case "run --image": // a container's
		return nothing
	case "run --after":
		return a.live(jobsIn(api.Running, api.Queued))
	case "run --priority-class":
		return oneOf("urgent", "default", "preemptible", "background")
	case "job fetch --to":
		return folders
	case "job list --state":
		return oneOf(jobStates...)
	case "job list --sort":
		var orders []string
		for _, order := range jobOrders {
			orders = append(orders, order, "-"+order)
		}
		return oneOf(orders...)
	case "node list --sort":
		return oneOf("name", "state", "resource_class")
	case "service config --output":
		return oneOf(string(formatTable), string(formatJSON), string(formatYAML), formatEnv)
	}
	switch name {
	case "output":
		return oneOf(string(formatTable), string(formatJSON), string(formatYAML))
	case "role":
		return oneOf("viewer", "user", "admin", "agent")
	case "span":
		return oneOf("1h", "24h", "7d", "30d")
	case "filename", "config", "db", "tls-cert", "tls-key", "kubeconfig", "kernel", "initrd", "ssh-key", "template", "playbook":
		return files
	case "dir", "workdir", "input":
		return folders
	case "on", "to":
		return a.live(nodeNames)
	case "cluster":
		return a.live(clusterNames)
	case "resource-class":
		return a.live(classNames)
	case "user", "owner":
		return a.live(userNames)
	case "category":
		return a.live(categoryNames)
	case "subcategory":
		return a.live(subcategoryNames)
	case "kind":
		return a.live(eventKinds, "run.failed", "job.failed", "node.down", "node.up", "node.convicted", "node.unreachable", "brake.engaged", "service.failed", "vm.failed")
	}
	if noun == "restore" && name == "all" {
		return a.live(doubtKinds)
	} else if strings.HasSuffix(name, "-file") || strings.Contains(usage, "`file`") {
		return files
	} else if names := a.nounCompleter(cmd.Root(), name, false); names != nil {
		return names
	}
	return nothing
}

// nounCompleter names the things of any group that has a list command, and returns nil for another noun.
func (a *app) nounCompleter(root *cobra.Command, noun string, byID bool) completer {
	switch list := subcommand(subcommand(root, noun), "list"); {
	case list == nil:
		return nil
	case noun == "node":
		return a.live(nodeNames)
	case noun == "job":
		return a.live(jobsIn(""))
	default:
		return a.live(a.listedBy(list, byID))
	}
}

// pathOf returns a command's words after "ostler", and the first of those.
func pathOf(cmd *cobra.Command) (path, noun string) {
	_, path, _ = strings.Cut(cmd.CommandPath(), " ")
	noun, _, _ = strings.Cut(path, " ")
	return path, noun
}
