package cli

import "github.com/spf13/cobra"

func (a *app) root() *cobra.Command {
	root := group("ostler", "Run work on a fleet, and say why each failure happened")
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return usagef(cmd, "%s", err) })
	root.PersistentFlags().VarP(&a.format, "output", "o", "how to print results: table, json or yaml")
	return root
}
