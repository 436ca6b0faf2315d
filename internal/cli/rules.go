package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/config"
)

func (a *app) rulesCommand() *cobra.Command {
	cmd := group("rules", "Draft rules for failures that have none, and try them on history", a.rulesSuggestCommand(), a.rulesTestCommand())
	cmd.Example = "  ostler rules suggest > draft.yaml\n  ostler rules test draft.yaml"
	return cmd
}

func failuresFlag(cmd *cobra.Command, limit *int) {
	cappedLimitFlag(cmd, limit, 1000, 10_000, "of the latest failures to read")
}

func (a *app) rulesSuggestCommand() *cobra.Command {
	var limit int
	cmd := &cobra.Command{
		Use:   "suggest",
		Short: "Group the failures that have no rule, and draft one for each group",
		Long: `Group the latest failures that have no rule of their own by what they said, the
most frequent first, and draft a rule for each group. What it prints is a list
of categories: edit it, try it with "ostler rules test", and paste it into the
site file's categories, ahead of nonzero_exit.`,
		Example: "  ostler rules suggest\n  ostler rules suggest | ostler rules test -",
		Args:    takes(0, 0),
		RunE: a.online(func(ctx context.Context, c *client.Client, _ []string) error {
			found, err := c.Suggest(ctx, limit)
			if err != nil {
				return err
			}
			if found.Withheld > 0 {
				a.notef("The output of %s is not yours to read, and was left out.", count(found.Withheld, "failure"))
			} else if len(found.Groups) == 0 {
				a.notef("No failure lacks a rule.")
			}
			return a.print(found.Groups, func(w io.Writer) {
				for _, wordless := range []bool{false, true} { // a rule on an exit code would keep those after it from matching
					for _, g := range found.Groups {
						if g.Wordless == wordless {
							fmt.Fprintf(w, "# %s on %s, last at %s\n# %s\n%s\n", count(g.Runs, "run"), count(g.Nodes, "node"), moment(g.LastSeen), line(g.Example),
								block(cmp.Or(g.Rule, "# There is nothing for a rule to match.\n")))
						}
					}
				}
			})
		}),
	}
	failuresFlag(cmd, &limit)
	return cmd
}

func (a *app) rulesTestCommand() *cobra.Command {
	var draft api.Draft
	cmd := &cobra.Command{
		Use:   "test FILE",
		Short: "Show what draft rules would have made of the latest failures",
		Long: `Show what draft rules would have made of the latest failures. Nothing is changed.

A list of categories is tried as if it stood ahead of nonzero_exit, or else last.
A whole site file is tried in place of the rules in force. - is standard input.`,
		Example: "  ostler rules test draft.yaml\n  ostler rules test site.yaml --limit 5000",
		Args:    takes(1, 1),
		RunE: a.online(func(ctx context.Context, c *client.Client, args []string) (err error) {
			if draft.Name, draft.File, err = a.readFile(args[0], config.MaxFileSize); err != nil {
				return err
			}
			trial, err := c.Try(ctx, draft)
			if err != nil {
				return err
			}
			return a.print(trial, func(w io.Writer) { writeTrial(w, trial) })
		}),
	}
	failuresFlag(cmd, &draft.Limit)
	return cmd
}

func writeTrial(w io.Writer, trial api.Trial) {
	fmt.Fprintf(w, "It would relabel %d of the latest %s.\n", trial.Changed(), count(trial.Failures, "failure"))
	if trial.Withheld > 0 {
		fmt.Fprintf(w, "It was not tried on %d more, whose output is not yours to read.\n", trial.Withheld)
	}
	list := func(title string, all []api.Relabel, header ...string) {
		if len(all) == 0 {
			return
		}
		fmt.Fprintln(w, title)
		t := newTable(w, header...)
		for _, r := range all {
			t.row(fmt.Sprint(r.Runs), r.From.String(), r.To.String(), clip(r.Example, 100))
		}
		t.end()
	}
	list("", trial.Changes, "RUNS", "NOW", "WOULD BE", "EXAMPLE")
	list("\nIt also matches these, which an earlier rule keeps:\n", trial.Shadowed, "RUNS", "STAYS", "MATCHES", "EXAMPLE")
}
