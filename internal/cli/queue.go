package cli

import "github.com/spf13/cobra"

func (a *app) queueCommand() *cobra.Command {
	return group("queue", "See and remove the queues that apply has made")
}
