package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

func (a *app) decisionCommands() []*cobra.Command {
	return []*cobra.Command{
		a.decisionCommand(fleet.ChooseAdopt, "adopted", "instance", "Take a run, an instance or a VM that the backup lacks into the records"),
		a.decisionCommand(fleet.ChooseDelete, "deleting", "run", "Stop a run or an instance, or destroy a VM, that the backup lacks"),
		a.decisionCommand(fleet.ChooseRerun, "rerunning", "job", "Start what a job or an operation has unfinished, although it may have run"),
		a.decisionCommand(fleet.ChooseAbandon, "abandoned", "job", "Drop what a job, an operation or a lease has yet to start, or stop waiting for an agent"),
		a.decisionCommand(fleet.ChooseConfirm, "confirmed", "machine", "Say that the records of a machine, a service or a waiting lease are right"),
	}
}

func (a *app) decisionCommand(choice, done, kind, short string) *cobra.Command {
	var all string
	cmd := &cobra.Command{
		Use:     choice + " (ID... | --all KIND)",
		Short:   short,
		Long:    short + ".\nName each by its id, a prefix of that, or its name, as `ostler restore status` shows them.",
		Example: "  ostler restore " + choice + " 3f2a9c1e\n  ostler restore " + choice + " --all " + kind,
	}
	cmd.Flags().StringVar(&all, "all", "", "every doubt of this `kind` that offers the choice")
	cmd.RunE = a.online(func(ctx context.Context, c *client.Client, refs []string) error {
		if (all == "") == (len(refs) == 0) {
			return usagef(cmd, "give either ids, or --all with a kind")
		}
		status, err := c.Restore(ctx)
		if err != nil {
			return err
		}
		chosen, err := pickDoubts(status.Doubts, choice, all, refs)
		if err != nil {
			return err
		}
		decided := []api.Doubt{}
		var failures []error
		for _, d := range chosen {
			_, err := c.Decide(ctx, api.Decision{Kind: d.Kind, ID: d.ID, Choice: choice})
			refusal := (*api.Error)(nil)
			switch refused := errors.As(err, &refusal); {
			case err == nil:
				decided = append(decided, d)
			case refused && refusal.Code == string(fleet.NotFound) && all != "": // it has settled itself meanwhile
			case refused && refusal.Code != string(fleet.Forbidden):
				failures = append(failures, err)
			default:
				return errors.Join(append(failures, a.printDecided(decided, done), err)...)
			}
		}
		return errors.Join(append(failures, a.printDecided(decided, done))...)
	})
	return cmd
}

func (a *app) printDecided(decided []api.Doubt, done string) error {
	return a.print(decided, func(w io.Writer) {
		for _, d := range decided {
			fmt.Fprintln(w, line(done+" "+d.Kind+" "+d.Name))
		}
	})
}

// pickDoubts returns all of a kind that offer a choice, or else those that refs name.
func pickDoubts(doubts []api.Doubt, choice, kind string, refs []string) (chosen []api.Doubt, err error) {
	offers := func(d api.Doubt) bool { return slices.Contains(d.Choices, choice) }
	if kind != "" {
		chosen = doubtsThat(doubts, func(d api.Doubt) bool { return offers(d) && (d.Kind == kind || d.Kind+"s" == kind) })
		if chosen == nil {
			return nil, fleet.Refuse(fleet.NotFound, "no doubt of the kind %.40q offers to %s", kind, choice).Try("see them with: ostler restore status")
		}
	}
	for _, ref := range refs {
		found := doubtsThat(doubts, func(d api.Doubt) bool { return d.ID == ref || d.Name == ref })
		if found == nil && ref != "" { // a machine's id is its name, and node1 is no way to say node10
			found = doubtsThat(doubts, func(d api.Doubt) bool { return d.ID != d.Name && strings.HasPrefix(d.ID, ref) })
		}
		if open := doubtsThat(found, offers); open != nil {
			found = open
		}
		switch {
		case found == nil:
			return nil, fleet.Refuse(fleet.NotFound, "nothing with the id or name %.80q is in doubt", ref).Try("see what is with: ostler restore status")
		case len(found) > 1:
			return nil, fleet.Refuse(fleet.Conflict, "%q could be %s %s or %s %s", ref, found[0].Kind, found[0].ID, found[1].Kind, found[1].ID).Try("give more of the id")
		case !slices.ContainsFunc(chosen, func(d api.Doubt) bool { return d.Kind == found[0].Kind && d.ID == found[0].ID }):
			chosen = append(chosen, found[0])
		}
	}
	return chosen, nil
}

func doubtsThat(doubts []api.Doubt, are func(api.Doubt) bool) (found []api.Doubt) {
	for _, d := range doubts {
		if are(d) {
			found = append(found, d)
		}
	}
	return found
}
