package cli

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/internal/agent"
	"github.com/ostler-fleet/ostler/internal/agent/keeper"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// joinVariable can hold the join token, which a process's arguments would show to everyone.
const joinVariable = "OSTLER_JOIN"

func (a *app) agentCommand() *cobra.Command {
	var opts agent.Options
	var mixed, cluster, watch bool
	var devices deviceOptions
	cmd := &cobra.Command{
		Use:   "agent --dir FOLDER [--name NAME] [--join TOKEN]",
		Short: "Make this machine, or a Kubernetes cluster, a node",
		Long: `Make this machine a node. The agent remembers its flags in its folder, so after
its first join --dir is all that it needs. Runs go on when it stops, and their
results are reported when it is back.`,
		Example: "  ostler agent --dir /var/lib/ostler-agent --run-as builder --join ostj_...\n  ostler agent --dir /var/lib/ostler-prod --name prod --kubernetes --watch --join ostj_...",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if opts.Dir == "" {
				return usagef(cmd, "the agent needs --dir, a folder for its key and its runs")
			}
			if cmd.Flags().Changed("slots") {
				if err := checkRange(cmd, "slots", opts.Slots, agent.MaxSlots); err != nil {
					return err
				}
			}
			switch {
			case watch && !cluster:
				return usagef(cmd, "--watch is for a cluster's agent, so it needs --kubernetes")
			case watch:
				opts.Kubernetes.Role = fleet.Guard
			case cluster:
				opts.Kubernetes.Role = fleet.Executor
			}
			self, err := os.Executable()
			if err != nil {
				return err
			}
			if opts.Devices, err = devices.parse(cmd); err != nil {
				return err
			}
			if opts.Hooks = a.hooks; cmd.Flags().Changed("mixed") {
				opts.Mixed = &mixed
			}
			opts.Join = cmp.Or(opts.Join, os.Getenv(joinVariable))
			opts.Log = a.logger()
			if opts.Keeper, err = inScope(self, "keeper"); err != nil {
				return err
			}
			opts.Ready = func(node, address string) { a.printReady("node %s is connected to %s", node, address) }
			a.tidiesUp = true
			ctx, stop := a.interruptible(cmd.Context())
			defer stop()
			return agent.Run(ctx, opts)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&opts.Dir, "dir", "", "the agent's own folder")
	flags.StringVar(&opts.Name, "name", "", "the node's name (default: the host's)")
	flags.StringVar(&opts.Join, "join", "", "a join token, for the first start; "+joinVariable+" serves too")
	flags.StringVar(&opts.Server, "server", "", "the server's host:port, if it is not where the join token says")
	flags.IntVar(&opts.Slots, "slots", 0, "how many runs to take at once (default: one for each core)")
	devices.flags(cmd)
	flags.StringVar(&opts.RunAs, "run-as", "", "the account that runs have; an agent that runs as root must name one")
	flags.StringVar(&opts.Libvirt, "libvirt", "", "make the node a hypervisor, through the libvirt at this URI, as qemu:///system")
	flags.BoolVar(&mixed, "mixed", false, "have a hypervisor take jobs and services too")
	flags.BoolVar(&cluster, "kubernetes", false, "act for a Kubernetes cluster, and run jobs there as pods")
	flags.BoolVar(&watch, "watch", false, "with --kubernetes: run nothing, and guard the cluster against nodes that fail its pods")
	flags.StringVar(&opts.Kubernetes.Kubeconfig, "kubeconfig", "", "the cluster's kubeconfig (default: the cluster that the agent is in, or kubectl's)")
	flags.StringSliceVar(&opts.Kubernetes.Namespaces, "namespace", nil, "where pods may run; the first is the default (default: ostler-jobs, or for a guard's probes ostler-probes)")
	return cmd
}

// deviceOptions are the countable resources that a node declares.
type deviceOptions struct {
	gpus      string
	resources []string
}

func (o *deviceOptions) flags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.gpus, "gpus", "", "how many GPUs a node has, or their ids, as 2,3")
	cmd.Flags().StringArrayVar(&o.resources, "resource", nil, "another countable resource of a node's, as NAME=COUNT or NAME=ID,ID; may be given several times")
}

func (o *deviceOptions) declared() []string {
	if o.gpus == "" {
		return o.resources
	}
	return append([]string{fleet.GPU + "=" + o.gpus}, o.resources...)
}

// parse returns nil if none was declared.
func (o *deviceOptions) parse(cmd *cobra.Command) (*fleet.Devices, error) {
	devices, err := fleet.ParseDevices(o.declared())
	if err != nil {
		return nil, usagef(cmd, "%s", err)
	} else if o.declared() == nil {
		return nil, nil
	}
	return &devices, nil
}

func keeperCommand() *cobra.Command {
	return &cobra.Command{
		Use:                "keeper",
		Short:              "Be the parent of an agent's runs; the agent starts it",
		Hidden:             true,
		DisableFlagParsing: true,
		RunE:               func(_ *cobra.Command, args []string) error { return keeper.Main(args) },
	}
}
