package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/agent"
	"github.com/ostler-fleet/ostler/internal/config"
	"github.com/ostler-fleet/ostler/internal/server"
)

// maxLocalNodes is more than one machine has use for: each node is two processes.
const maxLocalNodes = 256

type upOptions struct {
	server       server.Options
	nodes, slots int
	devices      deviceOptions
	wait         bool
}

func (a *app) upCommand() *cobra.Command {
	var opts upOptions
	cmd := &cobra.Command{
		Use:   "up [FILE...]",
		Short: "Run a server and its nodes on this machine",
		Long: `Run a server and real agents on this machine, as this user, and apply the files.
Jobs have this user's powers. Started again, the site carries on.

With --wait it ends when the files' jobs have, with a summary, and exits 0 only
if they all succeeded. Interrupting it then cancels them.`,
		Example: "  ostler up --nodes 4\n  ostler example bad-disk | ostler up --nodes 4 --wait -",
		RunE: func(cmd *cobra.Command, files []string) error {
			if err := errors.Join(checkRange(cmd, "nodes", opts.nodes, maxLocalNodes), checkRange(cmd, "slots", opts.slots, agent.MaxSlots)); err != nil {
				return err
			}
			if _, err := opts.devices.parse(cmd); err != nil {
				return err
			} else if opts.wait && len(files) == 0 {
				return usagef(cmd, "--wait needs a file of jobs to wait for")
			}
			documents, err := a.readResources(files)
			if err != nil {
				return err
			}
			a.tidiesUp = true
			ctx, stop := a.interruptible(cmd.Context())
			defer stop()
			var agents localFleet
			// The agents stop after the server, which then has no loss to record.
			defer agents.stop()
			return a.serve(ctx, opts.server, func(ctx context.Context, s *server.Server, home string) error {
				return a.up(ctx, s, home, &agents, opts, documents)
			})
		},
	}
	serverFlags(cmd, &opts.server)
	cmd.Flags().IntVar(&opts.nodes, "nodes", 2, "how many agents to start")
	cmd.Flags().IntVar(&opts.slots, "slots", 1, "how many runs each takes at once")
	opts.devices.flags(cmd)
	cmd.Flags().BoolVar(&opts.wait, "wait", false, "end when the files' jobs have")
	return cmd
}

func (a *app) up(ctx context.Context, s *server.Server, home string, agents *localFleet, opts upOptions, documents []config.Document) error {
	// The environment may name some other site.
	profile, err := client.ReadProfile(home)
	if err != nil {
		return err
	}
	c, err := client.New(profile)
	if err != nil {
		return err
	}
	defer c.Close()
	if err := agents.start(ctx, s, c, home, opts, a.report); err != nil {
		return err
	}
	a.printReady("%s with %s (data in %s)", s.URL(), count(opts.nodes, "node"), home)

	var applied []api.Applied
	if len(documents) > 0 {
		if applied, err = apply(ctx, c, documents, false); err != nil {
			return err
		}
	}
	if opts.wait {
		if slices.ContainsFunc(applied, func(r api.Applied) bool { return r.Kind == "Service" }) {
			defer a.noteOpenRuns(context.WithoutCancel(ctx), c)
		}
		return a.awaitApplied(ctx, c, applied)
	}
	if len(applied) > 0 {
		if err := a.print(applied, func(w io.Writer) { writeApplied(w, applied) }); err != nil {
			return err
		}
	}
	address, _, err := c.SignInLink(ctx)
	if err != nil {
		return err
	}
	a.notef("Dashboard: %s (signs in once; ostler web makes another)", address)
	a.notef("In another terminal, try: ostler run -- hostname. Ctrl-C stops the fleet.")
	<-ctx.Done()
	a.noteOpenRuns(context.WithoutCancel(ctx), c)
	return nil
}

func (a *app) noteOpenRuns(ctx context.Context, c *client.Client) {
	nodes, _ := c.Nodes(ctx) // it is only advice
	open := 0
	for _, n := range nodes {
		open += n.Used.Slots
	}
	if open > 0 {
		fmt.Fprintf(a.stderr, "Left %s going. Start ostler up again to collect, cancel or stop them.\n", count(open, "run"))
	}
}
