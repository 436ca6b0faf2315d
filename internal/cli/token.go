package cli

import (
	"context"
	"fmt"
	"io"
	"net/netip"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

func (a *app) tokenCommand() *cobra.Command {
	cmd := group("token", "Make and revoke tokens for people and for new nodes", a.tokenCreateCommand(), a.tokenListCommand(), a.tokenRevokeCommand())
	cmd.Example = "  ostler token create --role user --name ci\n  ostler token list"
	return cmd
}

func (a *app) tokenCreateCommand() *cobra.Command {
	var request api.TokenRequest
	cmd := &cobra.Command{
		Use:   "create --role ROLE",
		Short: "Make a token, and print it",
		Long: `Make a token, and print it. It cannot be shown again.

  viewer  sees jobs, nodes and events
  user    also submits jobs, and changes and reads their own
  admin   does everything
  agent   a join token, which enrols any number of new nodes until it expires

With --login it prints one string that also holds the site's address and CA, for
its user to give to: ostler login`,
		Example: "  ostler token create --role user --name ci\n  ostler token create --role user --name alice --login\n  ostler token create --role agent",
		Args:    takes(0, 0),
	}
	cmd.Flags().StringVar(&request.Role, "role", "", "viewer, user, admin or agent")
	cmd.Flags().StringVar(&request.Name, "name", "", "the user that it speaks for (default: a new one)")
	cmd.Flags().StringVar(&request.TTL, "ttl", "", "how long it lasts, as 30d (default: a day for a join token, and for ever otherwise)")
	login := cmd.Flags().Bool("login", false, "print a string for ostler login, in place of the token alone")
	cmd.RunE = a.online(func(ctx context.Context, c *client.Client, _ []string) error {
		if request.Role == "" {
			return usagef(cmd, "a token needs a --role: viewer, user, admin or agent")
		} else if *login && request.Role == string(fleet.RoleAgent) {
			return usagef(cmd, "--login is for people; a join token holds the site's address and CA already")
		}
		token, err := c.CreateToken(ctx, request)
		if err != nil {
			return err
		}
		if token.Warning != "" {
			a.notef("warning: %s", token.Warning)
		}
		if *login {
			return a.printLogin(token)
		}
		token.Login = ""
		return a.print(token, func(w io.Writer) { fmt.Fprintln(w, token.Secret) })
	})
	return cmd
}

func (a *app) printLogin(token api.NewToken) error {
	login, err := client.ParseLogin(token.Login)
	if err != nil {
		return err
	}
	if first, _ := netip.ParseAddrPort(login.Addresses[0]); first.Addr().IsLoopback() && len(login.Addresses) == 1 {
		a.notef("warning: the string works only on the server's machine, since its address is %s; see --listen and --advertise in: ostler server --help", first)
	}
	return a.print(token, func(w io.Writer) { fmt.Fprintln(w, token.Login) })
}

func (a *app) tokenListCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List tokens, without their secrets",
		Example: "  ostler token list",
		Args:    takes(0, 0),
		RunE: printList(a, (*client.Client).Tokens, "ID NAME ROLE CREATED EXPIRES", func(t api.Token) []string {
			return []string{fleet.ShortID(t.ID), t.Name, t.Role, moment(t.CreatedAt), moment(t.ExpiresAt)}
		}),
	}
}

func (a *app) tokenRevokeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "revoke ID",
		Short:   "Revoke a token",
		Example: "  ostler token revoke 3f2a9c1e",
		Args:    takes(1, 1),
		RunE: printOne(a, (*client.Client).RevokeToken, func(w io.Writer, t api.Token) {
			fmt.Fprintf(w, "token %s of %s was revoked\n", fleet.ShortID(t.ID), t.Name)
		}),
	}
}
