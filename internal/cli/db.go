package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/server"
)

// databaseVariable stands in for --db, since a flag's password shows in ps.
const databaseVariable = "OSTLER_DB"

func database(given string) string { return cmp.Or(given, os.Getenv(databaseVariable)) }

// withoutDatabase returns an environment without what opens the server's database.
func withoutDatabase(env []string) []string {
	return slices.DeleteFunc(env, func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return name == databaseVariable || name == "PGPASSWORD" || name == "PGSSLPASSWORD"
	})
}

// A movedSite is what db move prints.
type movedSite struct {
	Site   string `json:"site"`
	Epoch  string `json:"epoch"`
	Commit int64  `json:"commit"`
	To     string `json:"to"`
	Kept   string `json:"kept"`
	Tables int    `json:"tables"`
	Rows   int64  `json:"rows"`
}

func (a *app) dbCommand() *cobra.Command {
	cmd := group("db", "Move a site from SQLite to PostgreSQL", a.dbMoveCommand())
	cmd.Example = "  ostler db move postgres://ostler@db.example/ostler"
	return cmd
}

func (a *app) dbMoveCommand() *cobra.Command {
	var opts server.Options
	cmd := &cobra.Command{
		Use:   "move [URL]",
		Short: "Copy a stopped SQLite site to PostgreSQL, and check the copy",
		Long: `Copy a stopped SQLite site to an empty PostgreSQL database, and check every row.
It stays the same site, so agents, tokens and running work carry on. The SQLite
file is kept under another name. If the move is cut short, run it again.

Without URL it is taken from OSTLER_DB, which keeps a password out of ps.`,
		Example: "  export OSTLER_DB=postgres://ostler@db.example/ostler\n  ostler db move && ostler server",
		Args:    takes(0, 1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			target := database(strings.Join(args, ""))
			if target == "" {
				return usagef(cmd, "name the database to move to, as a postgres:// URL, here or in %s", databaseVariable)
			} else if opts.Home, err = client.Home(); err != nil {
				return err
			}
			a.tidiesUp = true
			ctx, stop := a.interruptible(cmd.Context())
			defer stop()
			moved, note, err := server.Move(ctx, opts, target)
			if err != nil {
				return err
			}
			site := movedSite{Site: moved.Stamp.Site, Epoch: moved.Stamp.Epoch, Commit: moved.Stamp.Commit, To: note.To, Kept: note.Kept, Tables: len(moved.Tables)}
			for _, table := range moved.Tables {
				site.Rows += table.Rows
			}
			err = a.print(site, func(w io.Writer) {
				fmt.Fprintf(w, "moved site %s to %s, and checked its %d rows in %d tables\n", fleet.ShortID(site.Site), line(site.To), site.Rows, site.Tables)
			})
			a.notef("Start the server as before, with that URL in %s or --db. The SQLite file is kept as %s.", databaseVariable, site.Kept)
			return err
		},
	}
	cmd.Flags().StringVar(&opts.DB, "from", "", "the site's SQLite `file` (default: ostler.db in the home)")
	return cmd
}
