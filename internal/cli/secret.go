package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// everyone stands for all users where they are listed.
const everyone = "everyone"

func (a *app) secretCommand() *cobra.Command {
	cmd := group("secret", "Keep secrets for jobs and services",
		a.secretSetCommand(), a.secretListCommand(), a.secretShareCommand(), a.secretUnshareCommand(), a.secretRemoveCommand(), a.secretResetKeyCommand())
	cmd.Example = "  ostler secret set api-token\n  ostler run --secret api-token -- sh -c 'deploy --token $API_TOKEN'\n  ostler secret list"
	return cmd
}

// secretFlags adds the flags with which run takes secrets.
func secretFlags(cmd *cobra.Command, spec *api.JobSpec) {
	cmd.Flags().Func("secret", "a secret for each run, in a variable, as `NAME[=VARIABLE]`; may be given several times", func(text string) error {
		name, variable, _ := strings.Cut(text, "=")
		spec.Secrets = append(spec.Secrets, api.SecretUse{Name: name, Env: variable})
		return nil
	})
	cmd.Flags().Func("secret-file", "the same in a file in the folder $"+fleet.SecretsVariable+", as `NAME[=FILE]`", func(text string) error {
		name, file, _ := strings.Cut(text, "=")
		if file == "" {
			file = fleet.SecretNamed(name, "").Name
		}
		spec.Secrets = append(spec.Secrets, api.SecretUse{Name: name, File: file})
		return nil
	})
}

func sharingOf(users []string) api.Sharing {
	if slices.Contains(users, everyone) {
		return api.Sharing{Everyone: true}
	}
	return api.Sharing{Users: users}
}

func sharedWith(s api.Sharing) string {
	if s.Everyone {
		return everyone
	}
	return strings.Join(s.Users, ",")
}

// ownSecret checks a name before it is sent, or asked a value for.
func ownSecret(name string) error {
	if strings.Contains(name, "/") {
		return fleet.Refuse(fleet.Invalid, "only its owner sets or shares a secret, and by its name alone").Try("leave out OWNER/")
	} else if refusal := (fleet.SecretName{Owner: "owner", Name: name}).Check(); refusal != nil {
		return refusal
	}
	return nil
}

func (a *app) printSecret(s api.Secret, what string) error {
	return a.print(s, func(w io.Writer) {
		sharing := "is not shared"
		if users := sharedWith(s.Sharing); users != "" {
			sharing = fmt.Sprintf("is shared with %s as %s/%s", users, s.Owner, s.Name)
		}
		fmt.Fprintln(w, line("secret "+s.Name+" "+what+sharing))
	})
}

func (a *app) printSecrets(secrets []api.Secret) error {
	return a.print(secrets, func(w io.Writer) {
		t := newTable(w, "NAME", "OWNER", "SHARED WITH", "SET", "IN USE BY")
		for _, s := range secrets {
			t.row(s.Name, s.Owner, sharedWith(s.Sharing), moment(s.SetAt), clip(strings.Join(s.UsedBy, ", "), 60))
		}
		t.end()
	})
}

func (a *app) secretListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the secrets that your work may take, without their values",
		Long:    "List the secrets that your work may take, without their values. An admin sees everyone's.",
		Example: "  ostler secret list",
		Args:    takes(0, 0),
	}
	list := byOwner(cmd, "secrets", (*client.Client).Secrets, func(s api.Secret) string { return s.Owner })
	cmd.RunE = a.online(func(ctx context.Context, c *client.Client, _ []string) error {
		secrets, err := list(c, ctx)
		if err != nil {
			return err
		}
		told := map[string]bool{"": true}
		for _, s := range secrets {
			if !told[s.Trouble] {
				told[s.Trouble] = true
				a.notef("warning: %s", s.Trouble)
			}
		}
		return a.printSecrets(secrets)
	})
	return cmd
}

func (a *app) share(ctx context.Context, c *client.Client, args []string) error {
	if err := ownSecret(args[0]); err != nil {
		return err
	}
	s, err := c.ShareSecret(ctx, args[0], sharingOf(args[1:]))
	if err != nil {
		return err
	}
	return a.printSecret(s, "")
}

func (a *app) secretShareCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "share NAME USER...",
		Short: "Let other users' work take a secret",
		Long: `Let the work of just these users, or of everyone, take one of your secrets, as
OWNER/NAME. Whoever may take a secret can have a job reveal it.`,
		Example: "  ostler secret share api-token ci bob\n  ostler secret share mirror-password everyone",
		Args:    takes(2, -1),
		RunE:    a.online(a.share),
	}
}

func (a *app) secretUnshareCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "unshare NAME",
		Short:   "Take a secret back from other users",
		Long:    "Take a secret back from other users. Their runs that have started keep it, and their further runs fail.",
		Example: "  ostler secret unshare api-token",
		Args:    takes(1, 1),
		RunE:    a.online(a.share),
	}
}

func (a *app) secretRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "remove NAME",
		Short:   "Remove a secret that no unfinished work takes",
		Long:    "Remove a secret that no unfinished work takes. An admin may remove another user's, as OWNER/NAME.",
		Example: "  ostler secret remove api-token",
		Args:    takes(1, 1),
		RunE: a.online(func(ctx context.Context, c *client.Client, args []string) error {
			if refusal := fleet.SecretNamed(args[0], "owner").Check(); refusal != nil {
				return refusal
			}
			name := fleet.SecretNamed(args[0], "")
			s, err := c.RemoveSecret(ctx, name.Owner, name.Name)
			if err != nil {
				return err
			}
			return a.print(s, func(w io.Writer) { fmt.Fprintf(w, "secret %s was removed\n", args[0]) })
		}),
	}
}

func (a *app) secretResetKeyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reset-key",
		Short: "Give up a secret key that is lost",
		Long: `Give up a secret key that is lost, and every value that it encrypted. The secrets
keep their names and sharing, and their owners must set them again.`,
		Example: "  ostler secret reset-key --force",
		Args:    takes(0, 0),
	}
	force := cmd.Flags().Bool("force", false, "do it, although the values cannot be had back")
	cmd.RunE = a.online(func(ctx context.Context, c *client.Client, _ []string) error {
		if !*force {
			return fleet.Refuse(fleet.Invalid, "this destroys the value of every secret that the server cannot open").Try("look for a copy of the key first; if there is none, add --force")
		}
		lost, err := c.ResetSecretKey(ctx)
		if err != nil {
			return err
		}
		a.notef("The server has a new key; keep a copy of it. These secrets must be set again:")
		return a.printSecrets(lost)
	})
	return cmd
}
