package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

func (a *app) nodeRevokeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "revoke NODE",
		Short: "Cut a node's agent off at once, and keep the node",
		Long: `Revoke a node's certificate, which ends its agent's link and transfers at once.
The node keeps its holds, its lease and its history. It is then unreachable, so
its runs stay open for the grace period.

To bring it back, start its agent with --join and a join token made after this.`,
		Example: "  ostler node revoke node3",
		Args:    takes(1, 1),
		RunE: a.online(func(ctx context.Context, c *client.Client, args []string) error {
			node, err := c.RevokeNode(ctx, args[0])
			if err != nil {
				return err
			}
			err = a.print(node, func(w io.Writer) { fmt.Fprintf(w, "the certificate of node %s was revoked\n", node.Name) })
			tokens, _ := c.Tokens(ctx) // it is only advice
			if slices.ContainsFunc(tokens, func(t api.Token) bool { return t.Role == string(fleet.RoleAgent) && t.ExpiresAt.After(time.Now()) }) {
				a.notef("If the machine has a join token, it can still enrol under another name; see: ostler token list")
			}
			return err
		}),
	}
}
