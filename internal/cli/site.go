package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/client"
)

// A shownSite is a site without its token.
type shownSite struct {
	Name    string `json:"name"`
	URL     string `json:"url"`
	User    string `json:"user,omitempty"`
	Role    string `json:"role,omitempty"`
	Current bool   `json:"current"`
}

func presentSite(s client.Site) shownSite {
	return shownSite{Name: s.Name, URL: s.URL, User: s.User, Role: s.Role, Current: s.Name == client.SiteInUse()}
}

func (a *app) siteCommand() *cobra.Command {
	cmd := group("site", "See the sites that you are logged in to, and switch between them", a.siteListCommand(), a.siteUseCommand())
	cmd.Example = "  ostler site list\n  ostler site use lab\n  ostler --site lab status"
	return cmd
}

func (a *app) siteListCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the sites that you are logged in to, without their tokens",
		Example: "  ostler site list",
		Args:    takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			sites, err := client.OwnSites()
			if err != nil {
				return err
			}
			shown := []shownSite{}
			if p, err := client.SiteProfile(client.LocalSite); err == nil {
				shown = append(shown, presentSite(client.Site{Name: client.LocalSite, Profile: p}))
			}
			for _, name := range sites.Names() {
				if site, err := sites.Read(name); err != nil {
					a.notef("warning: %s", err)
				} else {
					shown = append(shown, presentSite(site))
				}
			}
			return a.print(shown, func(w io.Writer) {
				t := newTable(w, "NAME", "URL", "USER", "ROLE", "CURRENT")
				for _, s := range shown {
					current := ""
					if s.Current {
						current = "yes"
					}
					t.row(s.Name, s.URL, s.User, s.Role, current)
				}
				t.end()
			})
		},
	}
}

func (a *app) siteUseCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "use SITE",
		Short: "Have commands use a site",
		Long: `Have commands use a site. The name local means the server on this machine, which
also comes first again whenever it is started.`,
		Example: "  ostler site use lab\n  ostler site use local",
		Args:    takes(1, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			sites, err := client.OwnSites()
			if err != nil {
				return err
			}
			p, err := client.SiteProfile(args[0])
			if err != nil {
				return err
			} else if err := sites.Use(args[0]); err != nil {
				return err
			}
			err = a.print(presentSite(client.Site{Name: args[0], Profile: p}), func(w io.Writer) { fmt.Fprintf(w, "switched to %s (%s)\n", args[0], line(p.URL)) })
			a.warnIfPassedOver(args[0])
			return err
		},
	}
}

// warnIfPassedOver says what keeps commands from the site that has just been chosen, if anything does.
func (a *app) warnIfPassedOver(name string) {
	if os.Getenv("OSTLER_TOKEN") != "" && os.Getenv("OSTLER_URL") == "" {
		a.notef("warning: OSTLER_TOKEN is set, and takes the place of this site's token until you unset it")
	}
	if client.SiteInUse() == name {
		return
	}
	for _, variable := range []string{"OSTLER_URL", client.SiteVariable, "OSTLER_HOME"} {
		if os.Getenv(variable) != "" {
			a.notef("warning: %s is set, and comes first; unset it for commands to use %s", variable, name)
			return
		}
	}
	a.notef("warning: a server has run on this machine, and comes first; switch with: ostler site use %s", name)
}
