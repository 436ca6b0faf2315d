package cli

import (
	"bytes"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// secretSetCommand quotes none of its command line in an error, since any part of that may be the value.
func (a *app) secretSetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set NAME [VALUE]",
		Short: "Give a secret a value",
		Long: `Give a secret of your own a value, which is never shown again. On a terminal it
is asked for. From standard input one last newline is dropped, and --from-file
takes a file byte for byte. Runs that have started keep the value that they have.`,
		Example: `  ostler secret set api-token
  pass show registry | ostler secret set registry-password --share ci,bob
  ostler secret set deploy-key --from-file id_ed25519`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 2 {
				return usagef(cmd, "there are too many arguments; usage: %s", cmd.UseLine())
			}
			return takes(1, 2)(cmd, args)
		},
	}
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, _ error) error {
		return usagef(cmd, "a flag is unknown, or lacks its argument; a value that starts with - must come from standard input")
	})
	file := cmd.Flags().String("from-file", "", "a file that holds the value, or - for standard input, byte for byte")
	share := cmd.Flags().StringSlice("share", nil, "the users whose work may take it too, or everyone (default: as before, and at first nobody)")
	cmd.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) (err error) {
		var set api.SecretValue
		if err := ownSecret(args[0]); err != nil {
			return err
		} else if len(args) > 1 && cmd.Flags().Changed("from-file") {
			return usagef(cmd, "there is both a value and --from-file")
		}
		if cmd.Flags().Changed("share") {
			set.Sharing = new(sharingOf(*share))
		}
		if set.Value, err = a.secretValue(ctx, args, *file, cmd.Flags().Changed("from-file")); err != nil {
			return err
		}
		s, err := c.SetSecret(ctx, args[0], set)
		if err != nil {
			return err
		}
		if len(s.UsedBy) > 0 {
			a.notef("Runs that have started keep the old value. It is in use by %s.", clip(strings.Join(s.UsedBy, ", "), 200))
		}
		return a.printSecret(s, "is set, and ")
	})
	return cmd
}

func (a *app) secretValue(ctx context.Context, args []string, file string, fromFile bool) ([]byte, error) {
	switch {
	case fromFile:
		_, value, err := a.readFile(file, fleet.MaxSecret)
		if err != nil {
			return nil, fleet.Refuse(fleet.Invalid, "--from-file does not name a file of at most %s that can be read", fleet.MaxSecret).Try("check its path and its size")
		}
		return value, nil
	case len(args) > 1 && args[1] != "-":
		a.notef("warning: a value on the command line stays in the shell's history, and other users can see it; leave it out to be asked for it")
		return []byte(args[1]), nil
	case a.onTerminal():
		value, err := a.askUnseen(ctx, "Value of "+args[0]+": ", func(string) bool { return true })
		if err == nil && strings.Contains(value, "\n") {
			err = fleet.Refuse(fleet.Invalid, "several lines were pasted, and the prompt takes one").Try("give the value with --from-file, or pipe it in")
		}
		return []byte(value), err
	}
	_, value, err := a.readFile("-", fleet.MaxSecret+fleet.Bytes(len("\r\n")))
	if rest, ended := bytes.CutSuffix(value, []byte("\n")); ended {
		value = bytes.TrimSuffix(rest, []byte("\r"))
	}
	return value, err
}
