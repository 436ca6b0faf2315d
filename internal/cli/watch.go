package cli

import (
	"context"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/client"
)

// redrawGap spares a busy server, and the reader's eyes.
const redrawGap = time.Second

// addWatch gives --watch to the commands at or under cmd that list what there is.
func (a *app) addWatch(cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		a.addWatch(sub)
	}
	if name := cmd.Name(); name != "list" && name != "status" && name != "usage" && name != "reports" {
		return
	}
	once := cmd.RunE
	watch := cmd.Flags().BoolP("watch", "w", false, "go on showing it as it changes, until interrupted")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !*watch {
			return once(cmd, args)
		}
		return a.online(func(ctx context.Context, c *client.Client, _ []string) error {
			return a.watch(ctx, c, func(ctx context.Context) error {
				cmd.SetContext(ctx)
				return once(cmd, args)
			})
		})(cmd, args)
	}
}

// A frame is what one run of a command printed.
type frame struct{ results, notes *page }

// capture runs a command's body with the given client and format, and returns what it printed.
func (a *app) capture(c *client.Client, f format, s screen, body func() error) (frame, error) {
	outer := *a
	defer func() { *a = outer }()
	printed := frame{&page{screen: s}, &page{screen: s}}
	a.stdout, a.stderr, a.format, a.captor = printed.results, printed.notes, f, c
	return printed, body()
}

// watch runs a command's body again whenever the site changes. A long poll that
// runs out counts too, since ages, and a database that has failed, make no commit.
func (a *app) watch(ctx context.Context, c *client.Client, body func(context.Context) error) error {
	// This first request is not patient: a server that was never there is a mistake.
	version, err := c.Version(ctx, "")
	if err != nil {
		return err
	}
	d := a.display()
	defer d.end()
	c.OnOutage = d.outage
	turn := func() error {
		// A terminal that is resized, or that the shell has written on, needs drawing afresh.
		undisturbed, stop := signal.NotifyContext(ctx, syscall.SIGWINCH, syscall.SIGCONT)
		defer stop()
		f, err := a.capture(c, a.format, d.room(), func() error { return body(client.Patient(ctx)) })
		if err != nil {
			return err
		} else if err := d.show(f); err != nil {
			return err
		} else if err := sleep(ctx, redrawGap); err != nil {
			return err
		}
		if version, err = c.Version(undisturbed, version); err != nil {
			// With no version to wait on, this returns as soon as the server answers.
			version, err = c.Version(client.Patient(ctx), "")
		}
		return err
	}
	for err == nil {
		err = turn()
	}
	return err
}
