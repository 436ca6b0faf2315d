package cli

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// profile returns the site that --site or the environment names. If both do, neither is guessed at.
func (a *app) profile() (client.Profile, error) {
	if a.site == "" {
		return client.FindProfile()
	} else if os.Getenv("OSTLER_URL") != "" {
		return client.Profile{}, fleet.Refuse(fleet.Invalid, "OSTLER_URL is set, and comes before --site").Try("unset OSTLER_URL, OSTLER_TOKEN and OSTLER_CA, or leave --site out")
	}
	p, err := client.SiteProfile(a.site)
	return p.UnderEnvironment(), err
}

// connect returns a client for that site.
func (a *app) connect() (*client.Client, error) {
	profile, err := a.profile()
	if err != nil {
		return nil, err
	}
	known := knownServersOf(profile)
	c, err := client.New(known.addTo(profile))
	if err != nil {
		return nil, err
	}
	c.OnServers = known.write
	c.OnOutage = func(err error) { a.notef("%s; waiting", err) }
	return c, nil
}

// online makes a command's body of one that needs the server.
func (a *app) online(run func(ctx context.Context, c *client.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if a.captor != nil {
			return run(cmd.Context(), a.captor, args)
		}
		c, err := a.connect()
		if err != nil {
			return err
		}
		defer c.Close()
		ctx, stop := a.interruptible(cmd.Context())
		defer stop()
		return run(ctx, c, args)
	}
}

// isNotFound goes by the code, since a proxy's 404 says nothing of what the site has.
func isNotFound(err error) bool {
	refusal, refused := errors.AsType[*api.Error](err)
	return refused && refusal.Code == string(fleet.NotFound)
}
