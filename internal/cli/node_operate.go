package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/disk"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/work/machine"
)

func (a *app) nodePowerCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "power on|off|cycle|status NODE",
		Short:   "Switch a node's power, or read it",
		Long:    "Switch a node's power, or read it, from a runner. It waits until the node's\ncontroller shows the result, and prints on or off. It is for the node's tenant\nand for admins.",
		Example: "  ostler node power status smithi001\n  ostler node power cycle smithi001",
		Args:    takes(2, 2),
		RunE: a.online(func(ctx context.Context, c *client.Client, args []string) error {
			if !slices.Contains(machine.PowerActions, args[0]) && slices.Contains(machine.PowerActions, args[1]) {
				slices.Reverse(args) // other commands take the node first
			}
			op, err := c.Power(ctx, args[1], args[0])
			if err == nil {
				op, err = a.awaitOperation(ctx, c, op, nil)
			}
			if err != nil {
				return err
			}
			return a.print(op, func(w io.Writer) { fmt.Fprintln(w, line(op.Result)) })
		}),
	}
}

func (a *app) nodeReimageCommand() *cobra.Command {
	var request api.Reimage
	cmd := &cobra.Command{
		Use:     "reimage NODE",
		Short:   "Reimage a node, with the site's command for its class",
		Long:    "Reimage a node, with the site's command for its class. It is for the node's\ntenant and for admins. Interrupting it leaves the reimage going.",
		Example: "  ostler node reimage smithi001 --os-type ubuntu --os-version 24.04",
		Args:    takes(1, 1),
	}
	keyFile := imageFlags(cmd, &request.OSType, &request.OSVersion)
	cmd.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) (err error) {
		if request.SSHKey, err = publicKey(*keyFile); err != nil {
			return err
		}
		op, err := c.Reimage(ctx, args[0], request)
		if err == nil {
			op, err = a.awaitOperation(ctx, c, op, a.stderr)
		}
		if err != nil {
			return err
		}
		return a.print(op, func(w io.Writer) { fmt.Fprintf(w, "node %s was reimaged\n", line(args[0])) })
	})
	return cmd
}

// imageFlags adds the flags that say what to install, and returns the one that names a key's file.
func imageFlags(cmd *cobra.Command, os, version *string) *string {
	cmd.Flags().StringVar(os, "os-type", "", "the OS to install, as the site's reimage command knows it")
	cmd.Flags().StringVar(version, "os-version", "", "its version")
	return cmd.Flags().String("ssh-key", "", "a file with the public key to install (default: yours, from ~/.ssh)")
}

// publicKey reads a public key without its comment: from the named file, or else the user's own, if they have one.
func publicKey(path string) (string, error) {
	if home, err := os.UserHomeDir(); path == "" && err == nil {
		for _, name := range []string{"id_rsa.pub", "id_ecdsa.pub", "id_ed25519.pub"} {
			if _, err := os.Stat(filepath.Join(home, ".ssh", name)); err == nil {
				path = filepath.Join(home, ".ssh", name)
			}
		}
	}
	if path == "" {
		return "", nil
	}
	text, err := disk.ReadFile(path, 64*fleet.KiB)
	if err != nil {
		return "", err
	}
	words := strings.Fields(string(text))
	key := strings.Join(words[:min(len(words), 2)], " ")
	// What is not a public key may be a private one, so it goes no further.
	if key == "" || (machine.Image{SSHKey: key}).Check() != nil {
		return "", fleet.Refuse(fleet.Invalid, "%s is not a public key", path).Try("name a .pub file with --ssh-key")
	}
	return key, nil
}

// awaitOperation waits for an operation to end, copying its output if there is somewhere to, and fails unless it succeeded.
func (a *app) awaitOperation(ctx context.Context, c *client.Client, op api.Operation, output io.Writer) (_ api.Operation, err error) {
	ctx = client.Patient(ctx)
	for tell, shown := a.teller(), 0; ; {
		for ; output != nil && shown < len(op.Runs); shown++ {
			if _, err := a.printOutput(ctx, c, op.Runs[shown], logOptions{follow: true, stdout: output, stderr: output}); err != nil && ctx.Err() == nil {
				a.notef("%s", err)
			}
		}
		if op.State.Ended() {
			break
		}
		if op.Waiting != "" {
			tell("waiting: %s", op.Waiting)
		}
		if op, err = c.Operation(ctx, op.ID, time.Second); err != nil {
			if ctx.Err() != nil {
				a.notef("no longer waiting; the operation goes on")
			}
			return op, err
		}
	}
	if op.State == api.Succeeded {
		return op, nil
	}
	const look = "see what happened with: ostler events --node NODE"
	refusal := fleet.Refuse(fleet.Conflict, "the %s %s", op.Name, outcomeOf(op.State)).Try(look)
	for _, run := range op.Runs {
		if run.State == api.Failed {
			refusal = fleet.Refuse(fleet.Conflict, "the %s failed as %s: %s", op.Name, categoryName(run.Category, run.Subcategory), strings.TrimRight(run.Message, ": \n")).Try("%s", cmp.Or(run.Hint, look))
		}
	}
	return op, refusal
}

func (a *app) nodeFreeCommand() *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "free NODE",
		Short: "Stop the steps against a node, and vouch that they have ended",
		Long: `Cancel the job or operation that is working on a node. A step on a runner that
does not answer may still be going, which keeps the node from being given out.
This gives your word that it is not, so make sure of that first.`,
		Example: "  ostler node free smithi001",
		Args:    takes(1, 1),
		RunE: a.online(func(ctx context.Context, c *client.Client, args []string) error {
			return a.printNodeState(c.FreeNode(ctx, args[0], force))
		}),
	}
	cmd.Flags().BoolVar(&force, "force", false, "stop a step on a runner that answers too, rather than refuse")
	return cmd
}
