package cli

import (
	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
)

func (a *app) secretCommand() *cobra.Command {
	return group("secret", "Keep secrets for jobs and services")
}

// secretFlags adds the flags with which run takes secrets.
func secretFlags(*cobra.Command, *api.JobSpec) {}
