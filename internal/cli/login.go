package cli

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

const maxLoginString = 64 * fleet.KiB

func (a *app) loginCommands() []*cobra.Command {
	return []*cobra.Command{a.loginCommand(), a.logoutCommand(), a.siteCommand()}
}

func (a *app) loginCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "login [STRING...]",
		Short: "Set up this machine's commands for a site",
		Long: `Set up this machine's commands for a site, from the one string that an admin makes
with: ostler token create --login. With no argument it is asked for, or read from
standard input, which keeps it out of the shell's history.`,
		Example: "  ostler login\n  ostler login --name lab < login.txt",
	}
	name := cmd.Flags().String("name", "", "what to call the site (default: its host)")
	server := cmd.Flags().String("server", "", "the server's host:port, if it is not where the string says")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *name = cmp.Or(*name, a.site); *name != "" {
			if err := client.CheckSiteName(*name); err != nil {
				return err
			}
		}
		ctx, stop := a.interruptible(cmd.Context())
		defer stop()
		login, err := a.readLogin(ctx, args)
		if err != nil {
			return err
		}
		if *server != "" {
			login.Addresses = []string{strings.TrimRight(strings.TrimPrefix(*server, "https://"), "/")}
		}
		return a.logIn(ctx, login, *name)
	}
	return cmd
}

// readLogin takes any number of arguments, since a string that has had spaces put in it is pasted as several.
func (a *app) readLogin(ctx context.Context, args []string) (client.Login, error) {
	text := strings.Join(args, " ")
	var err error
	switch {
	case text != "" && text != "-":
	case a.onTerminal():
		text, err = a.askUnseen(ctx, "Paste the login string, and then an empty line if nothing happens: ", func(text string) bool {
			_, err := client.ParseLogin(text)
			return err == nil || strings.HasSuffix("\n"+text, "\n\n")
		})
	default:
		var data []byte
		_, data, err = a.readFile("-", maxLoginString)
		text = string(data)
	}
	if err != nil {
		return client.Login{}, err
	}
	return client.ParseLogin(text)
}

func (a *app) logIn(ctx context.Context, login client.Login, name string) error {
	sites, err := client.OwnSites()
	if err != nil {
		return err
	}
	site := client.Site{Name: name}
	if site.Profile, err = login.Locate(ctx); err != nil {
		return err
	}
	c, err := client.New(site.Profile)
	if err != nil {
		return err
	}
	defer c.Close()
	c.OnServers = knownServersOf(site.Profile).write
	self, err := c.Self(ctx)
	if err != nil {
		return err
	}
	if site.User, site.Role = self.Name, self.Role; name == "" {
		if site.Name, err = defaultSiteName(sites, site); err != nil {
			return err
		}
	}
	if err := sites.Save(site); err != nil {
		return err
	}
	shown := presentSite(site)
	err = a.print(shown, func(w io.Writer) {
		fmt.Fprintln(w, line(fmt.Sprintf("logged in to %s (%s) as %s, with the role %s", shown.Name, shown.URL, shown.User, shown.Role)))
	})
	a.warnIfPassedOver(site.Name)
	return err
}

// defaultSiteName is the site's host, unless that would put the login in the place of another site's or user's.
func defaultSiteName(sites client.Sites, site client.Site) (string, error) {
	u, err := url.Parse(site.URL)
	if err != nil {
		return "", err
	}
	name := strings.Trim(strings.NewReplacer(":", "-", "%", "-").Replace(u.Hostname()), "-")
	if client.CheckSiteName(name) != nil {
		return "", fleet.Refuse(fleet.Invalid, "the site's host cannot be its name").Try("give it one with --name")
	} else if !slices.Contains(sites.Names(), name) {
		return name, nil
	}
	old, _ := sites.Read(name) // one that is damaged matches nothing
	if ca, _ := os.ReadFile(old.CA); old.User != site.User || !bytes.Equal(ca, []byte(site.CA)) {
		return "", fleet.Refuse(fleet.Conflict, "%s already names a login to another site, or as another user", name).
			Try("give this one another --name, or replace that one with --name %s", name)
	}
	return name, nil
}

func (a *app) logoutCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "logout [SITE]",
		Short:   "Forget a login",
		Long:    "Forget a login, by default the current one. Its token stays valid until an admin revokes it.",
		Example: "  ostler logout\n  ostler logout lab",
		Args:    takes(0, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			sites, err := client.OwnSites()
			if err != nil {
				return err
			}
			name := cmp.Or(strings.Join(args, ""), a.site, os.Getenv(client.SiteVariable), sites.Current())
			if name == "" {
				return fleet.Refuse(fleet.NotFound, "no login is the current one").Try("see the sites with: ostler site list")
			}
			site, _ := sites.Read(name) // one that is damaged is forgotten too
			if err := sites.Remove(name); err != nil {
				return err
			}
			return a.print(presentSite(site), func(w io.Writer) { fmt.Fprintf(w, "logged out of %s\n", name) })
		},
	}
}
