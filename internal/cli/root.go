package cli

import "github.com/spf13/cobra"

func (a *app) root() *cobra.Command {
	root := group("ostler", "Run work on a fleet, and say why each failure happened")
	root.Example = `  ostler up --nodes 4                                   # a fleet on this machine
  ostler run --array 100 -- sh -c 'echo $OSTLER_TASK'   # in another terminal
  ostler status                                         # what is broken?
  kubectl get pods,events -o json | ostler explain -    # needs no server`
	for _, section := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Work:", []*cobra.Command{a.runCommand(), a.applyCommand(), a.jobCommand(), a.serviceCommand(), a.vmCommand(), a.workloadCommand(), a.leaseCommand(), a.queueCommand(), a.secretCommand(), a.retryPolicyCommand(), a.rulesCommand(), a.explainCommand(), a.auditCommand()}},
		{"The fleet:", append([]*cobra.Command{a.statusCommand(), a.webCommand(), a.nodeCommand(), a.flavorCommand(), a.imageCommand(), a.volumeCommand(), a.eventsCommand(), a.webhookCommand(), a.configCommand(), a.tokenCommand(), a.envCommand()}, a.loginCommands()...)},
		{"Running ostler:", []*cobra.Command{a.upCommand(), a.serverCommand(), a.agentCommand(), a.backupCommand(), a.restoreCommand(), a.dbCommand(), a.doctorCommand(), a.exampleCommand(), a.versionCommand(), keeperCommand(), a.bmcCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: section.title, Title: section.title})
		for _, cmd := range section.commands {
			cmd.GroupID = section.title
			addSynonyms(cmd)
			root.AddCommand(cmd)
		}
	}
	a.addWatch(root)
	addVersionFlag(root)
	root.PersistentPreRun = func(cmd *cobra.Command, args []string) {
		if cmd.Name() == cobra.ShellCompRequestCmd {
			a.prepareCompletion(root, args)
		} else {
			a.warnOfRestoring(cmd)
			a.warnOfExpiry(cmd)
			a.noteGuessedJobs(cmd)
		}
	}
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return usagef(cmd, "%s", err) })
	root.PersistentFlags().VarP(&a.format, "output", "o", "how to print results: table, json or yaml")
	root.PersistentFlags().StringVar(&a.site, "site", "", "the site to use, of those that you are logged in to")
	addCompletion(root)
	return root
}
