package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/server"
)

const revokedAgain = "Tokens that were revoked, and nodes that were removed, since the backup are valid again; see: ostler token list"

// warnOfRestoring has a command say, once, if its site is in restore mode.
func (a *app) warnOfRestoring(cmd *cobra.Command) {
	cmd.SetContext(client.OnRestoring(cmd.Context(), sync.OnceFunc(func() {
		a.notef("warning: the site is in restore mode, so its records may be out of date; see: ostler restore status")
	})))
}

func (a *app) restoreCommand() *cobra.Command {
	var opts server.Options
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Make a site of a backup, and settle what has happened since",
		Long: `Make a site of a backup, in an empty OSTLER_HOME. Its server then starts in
restore mode: work that the backup shows as unfinished is not started again, and
nothing that the backup lacks is destroyed, until a node or an admin settles it.`,
		Example: `  ostler restore site.backup && ostler server
  ostler restore status
  ostler restore adopt --all instance
  ostler restore finish`,
		Args:                       takes(1, 1),
		SuggestionsMinimumDistance: 2,
		PersistentPreRun:           func(*cobra.Command, []string) {}, // these commands need no warning
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if _, err := os.Stat(args[0]); err != nil && len(cmd.SuggestionsFor(args[0])) > 0 {
				return fleet.Refuse(fleet.Invalid, "there is no file or command %q", args[0]).Try("did you mean: %s %s", cmd.CommandPath(), cmd.SuggestionsFor(args[0])[0])
			}
			if opts.Home, err = client.Home(); err != nil {
				return err
			}
			opts.DB = database(opts.DB)
			a.tidiesUp = true
			ctx, stop := a.interruptible(cmd.Context())
			defer stop()
			return a.restore(ctx, opts, args[0])
		},
	}
	cmd.Flags().StringVar(&opts.DB, "db", "", "a SQLite file or a postgres:// URL, which must be empty (default: $OSTLER_DB, or ostler.db in the home)")
	cmd.AddCommand(a.restoreStatusCommand(), a.restoreFinishCommand())
	cmd.AddCommand(a.decisionCommands()...)
	return cmd
}

func (a *app) restore(ctx context.Context, opts server.Options, file string) error {
	header, err := server.Restore(ctx, opts, file)
	if err != nil {
		return err
	}
	restored := presentBackup(file, header)
	restored.Home = opts.Home
	err = a.print(restored, func(w io.Writer) {
		fmt.Fprintf(w, "restored site %s into %s, as it was at %s\n", fleet.ShortID(header.Site), line(opts.Home), moment(header.Taken))
	})
	a.notef("Make sure that the old server is stopped, and start this one with the same flags. Agents look for it at %s.", strings.Join(header.Addresses, " or "))
	a.notef("If the site has secrets, put its secret.key in the home, or name that with --secret-key.")
	a.notef("It starts in restore mode; then see: ostler restore status\n%s", revokedAgain)
	return err
}

func (a *app) restoreStatusCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "status",
		Short:   "Show what is left to settle",
		Example: "  ostler restore status --watch",
		Args:    takes(0, 0),
		RunE: a.online(func(ctx context.Context, c *client.Client, _ []string) error {
			status, err := c.Restore(ctx)
			if err != nil {
				return err
			}
			return a.print(status, func(w io.Writer) { writeRestore(w, status) })
		}),
	}
}

func (a *app) restoreFinishCommand() *cobra.Command {
	var request api.FinishRestore
	cmd := &cobra.Command{
		Use:     "finish",
		Short:   "End restore mode",
		Example: "  ostler restore finish",
		Args:    takes(0, 0),
		RunE: a.online(func(ctx context.Context, c *client.Client, _ []string) error {
			status, err := c.FinishRestore(ctx, request)
			if err != nil {
				return err
			}
			return a.print(status, func(w io.Writer) { writeRestore(w, status) })
		}),
	}
	cmd.Flags().BoolVar(&request.Force, "force", false, "end it although doubts are left; nothing is destroyed or started, and they can be decided later")
	return cmd
}

func writeRestore(w io.Writer, status api.Restore) {
	switch {
	case status.Restoring:
		fmt.Fprintf(w, "In restore mode since %s: %s.\n%s\n\n", moment(status.Since), line(status.Cause), revokedAgain)
	case len(status.Doubts) > 0:
		fmt.Fprint(w, "Not in restore mode, but these stay as they are until they are settled.\n\n")
	default:
		fmt.Fprintln(w, "Not in restore mode.")
		return
	}
	if len(status.Doubts) == 0 {
		fmt.Fprintln(w, "Nothing is in doubt. End the mode with: ostler restore finish")
		return
	}
	t := newTable(w, "KIND", "ID", "NAME", "NODE", "CHOICES", "WHY")
	for _, d := range status.Doubts {
		t.row(d.Kind, shortDoubtID(d), d.Name, d.Node, strings.Join(d.Choices, ","), d.Why)
	}
	t.end()
	fmt.Fprintln(w, "\nDecide with `ostler restore CHOICE ID...` or `ostler restore CHOICE --all KIND`. A doubt with no choices waits for a node.")
}

// shortDoubtID leaves an id whole if it is a name.
func shortDoubtID(d api.Doubt) string {
	if d.ID == d.Name {
		return d.ID
	}
	return fleet.ShortID(d.ID)
}
