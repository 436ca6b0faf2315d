package cli

import (
	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
)

// placementFlags adds the flags that say where and when a job runs.
func placementFlags(cmd *cobra.Command, spec *api.JobSpec) {
	flags := cmd.Flags()
	flags.IntVar(&spec.GPUs, "gpus", 0, "GPUs for each run, which it finds in CUDA_VISIBLE_DEVICES")
	flags.StringToIntVar(&spec.Resources, "resource", nil, "a countable resource for each run, as NAME=COUNT; may be given several times")
	flags.StringVar(&spec.On, "on", "", "the only node that will do")
	flags.StringVar(&spec.Selector, "selector", "", "the nodes that will do, as class=gpu,cpu_arch=x86_64,cpus>=16,TRAIT,!TRAIT")
	flags.StringVar(&spec.PriorityClass, "priority-class", "", "how urgent it is, and whether it may be preempted (default: default)")
	flags.BoolFunc("preemptible", "short for --priority-class preemptible", func(value string) error {
		if value == "true" {
			spec.PriorityClass = "preemptible"
		}
		return nil
	})
	flags.StringSliceVar(&spec.After, "after", nil, "a job that must succeed first; may be given several times")
}
