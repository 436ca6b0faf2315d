package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"syscall"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/diagnose"
)

func gatherSite(ctx context.Context, f *diagnose.Facts, opts Options, home string) {
	profile, err := opts.Site()
	if err != nil && !opts.SiteNamed {
		// The home may be the package's, where other commands do not look.
		switch _, unseen := os.Stat(filepath.Join(home, client.ProfileFile)); {
		case errors.Is(unseen, fs.ErrPermission):
			f.Site.Unknown = diagnose.Trouble{Cause: "this user may not read the server's home " + home, Remedy: "run ostler doctor as root, or first: ostler login"}
			return
		case unseen != nil:
			f.Site.Unknown = diagnose.Trouble{Cause: "no server has run here, and there is no login"}
			return
		case home == packagedHome:
			profile, err = client.ReadProfile(home)
		}
	}
	if err == nil {
		err = askSite(ctx, f, profile)
	}
	f.Site.URL, f.Site.Trouble = profile.URL, troubleOf(err)
	f.Site.Stopped = errors.Is(err, syscall.ECONNREFUSED)
	f.Site.OfUp = !opts.SiteNamed && exists(filepath.Join(home, "nodes"))
}

func askSite(ctx context.Context, f *diagnose.Facts, profile client.Profile) error {
	c, err := client.New(profile)
	if err != nil {
		return err
	}
	defer c.Close()
	// A server that is reached without TLS speaks it too, on the same port.
	if u, err := url.Parse(profile.URL); err == nil {
		ask(ctx, u.Host, profile.TLSName, http.ProxyFromEnvironment).note(f)
	}
	ctx, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	if err = readSite(ctx, c, &f.Site); errors.Is(err, context.DeadlineExceeded) {
		return fleet.Refuse(fleet.Unavailable, "the server at %s did not answer within %s", profile.URL, 2*patience).Try("check the way to it, its load and its log")
	}
	return err
}

func readSite(ctx context.Context, c *client.Client, site *diagnose.Site) error {
	status, err := c.Status(ctx, false)
	if err != nil {
		return err
	}
	for _, concern := range status.Concerns {
		if concern.About == api.AboutSite {
			site.Concerns = append(site.Concerns, fmt.Sprintf("%s: %s: %s", concern.Name, concern.State, concern.Reason))
		} else if concern.NeedsPerson && (concern.About != api.AboutNode || concern.State != string(fleet.NodeUnreachable)) {
			site.Others++
		}
	}
	nodes, err := c.Nodes(ctx)
	if err != nil {
		return err
	}
	for _, n := range nodes {
		if n.HasAgent {
			site.Nodes = append(site.Nodes, diagnose.Node{Name: n.Name, Unreachable: n.State == string(fleet.NodeUnreachable), Unlimited: n.Reachable && !n.MemoryLimits.Enforced})
		}
	}
	servers, err := c.Servers(ctx)
	for _, s := range servers {
		if s.State == api.ServerStandby && !s.SharesFiles {
			site.Apart = append(site.Apart, s.Host)
		}
	}
	return err
}
