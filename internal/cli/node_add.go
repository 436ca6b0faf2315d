package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/textfile"
)

func (a *app) nodeAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "add NODE",
		Short:   "Add a node to the inventory; it needs no agent",
		Example: "  ostler node add node-1 --resource-class gold --property cpus=4 --capability boot_mode=uefi,bios",
		Args:    takes(1, 1),
	}
	flags := newNodeFlags(cmd)
	cmd.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) error {
		change, err := a.nodeChange(flags)
		if err != nil {
			return err
		}
		n, err := c.AddNode(ctx, api.NodeEntry{Name: args[0], NodeChange: change})
		if err != nil {
			return err
		}
		return a.printDescribed(n, change, "is in the inventory")
	})
	return cmd
}

func (a *app) nodeSetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set NODE",
		Short: "Change a node's class, properties, traits, capabilities or power controller",
		Long: `Change what the flags name, and leave the rest. An empty value clears a class, an address,
a BMC or its user, and --runner=false ends a runner. A new --bmc forgets the stored password.`,
		Example: "  ostler node set node-1 --resource-class '' --remove-trait CUSTOM_GPU",
		Args:    takes(1, 1),
	}
	flags := newNodeFlags(cmd)
	cmd.Flags().StringSliceVar(&flags.change.RemoveProperties, "remove-property", nil, "the `name` of a property to remove")
	cmd.Flags().StringSliceVar(&flags.change.RemoveTraits, "remove-trait", nil, "a `trait` to remove")
	cmd.Flags().StringSliceVar(&flags.change.RemoveCapabilities, "remove-capability", nil, "the `name` of a capability to remove")
	cmd.Flags().BoolVar(&flags.change.ClearPower, "remove-power", false, "forget its BMC or power command")
	cmd.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) error {
		change, err := a.nodeChange(flags)
		if err != nil {
			return err
		} else if reflect.ValueOf(change).IsZero() {
			return usagef(cmd, "there is nothing to set")
		}
		n, err := c.SetNode(ctx, args[0], change)
		if err != nil {
			return err
		}
		return a.printDescribed(n, change, "was set")
	})
	return cmd
}

func (a *app) printDescribed(n api.Node, change api.NodeChange, what string) error {
	if change.BMC != nil && n.Power != nil && n.Power.Address != "" && !n.Power.HasPassword {
		a.notef("warning: the BMC of %s has no password; give it with --bmc-password-file", n.Name)
	}
	return a.print(n, func(w io.Writer) { fmt.Fprintf(w, "node %s %s\n", n.Name, what) })
}

// nodeFlags are those that node add and node set share.
type nodeFlags struct {
	cmd                        *cobra.Command
	change                     api.NodeChange
	class, address, bmc, user  string
	passwordFile, powerCommand string
	properties, capabilities   []string
	runner                     bool
	cipherSuite                int
}

func newNodeFlags(cmd *cobra.Command) *nodeFlags {
	f, flags := &nodeFlags{cmd: cmd}, cmd.Flags()
	flags.StringVar(&f.class, "resource-class", "", "its `class`, or machine type, of at most 80 characters")
	flags.StringArrayVar(&f.properties, "property", nil, "a property, as `NAME=VALUE`; may be given several times")
	flags.StringSliceVar(&f.change.Traits, "trait", nil, "a `trait`; may be given several times")
	flags.StringArrayVar(&f.capabilities, "capability", nil, "a capability, as `NAME=VALUE,VALUE`; may be given several times")
	flags.StringVar(&f.address, "address", "", "the `host` by which runners reach it; by default, its name")
	flags.BoolVar(&f.runner, "runner", false, "its agent runs the steps against other nodes, and no ordinary jobs")
	flags.StringVar(&f.bmc, "bmc", "", "its BMC, as `HOST[:PORT]`")
	flags.StringVar(&f.user, "bmc-user", "", "the BMC's `user`")
	flags.StringVar(&f.passwordFile, "bmc-password-file", "", "a `file` that holds the BMC's password; - is standard input")
	flags.IntVar(&f.cipherSuite, "bmc-cipher-suite", 0, "the BMC's cipher suite, as 3 or 17")
	flags.StringVar(&f.powerCommand, "power-command", "", "in place of a BMC, a `command` that switches its power, as words or a JSON list")
	return f
}

func (a *app) nodeChange(f *nodeFlags) (change api.NodeChange, err error) {
	change, cmd := f.change, f.cmd
	change.ResourceClass, change.Address, change.Runner = ifGiven(cmd, "resource-class", f.class), ifGiven(cmd, "address", f.address), ifGiven(cmd, "runner", f.runner)
	change.BMC, change.BMCUser, change.BMCCipherSuite = ifGiven(cmd, "bmc", f.bmc), ifGiven(cmd, "bmc-user", f.user), ifGiven(cmd, "bmc-cipher-suite", f.cipherSuite)
	if change.Properties, err = namedValues(cmd, "property", f.properties, func(_, value string) string { return value }); err != nil {
		return change, err
	}
	if change.Capabilities, err = namedValues(cmd, "capability", f.capabilities, func(all []string, value string) []string { return append(all, value) }); err != nil {
		return change, err
	}
	if cmd.Flags().Changed("power-command") {
		if change.PowerCommand, err = commandWords(f.powerCommand); err != nil {
			return change, err
		}
	}
	if cmd.Flags().Changed("bmc-password-file") {
		change.BMCPassword, err = a.readBMCPassword(f.passwordFile)
	}
	return change, err
}

// namedValues gathers a flag's NAME=VALUE pairs. It returns nil for none.
func namedValues[V any](cmd *cobra.Command, flag string, pairs []string, add func(V, string) V) (all map[string]V, err error) {
	for _, pair := range pairs {
		name, value, found := strings.Cut(pair, "=")
		if !found {
			return nil, usagef(cmd, "--%s takes NAME=VALUE, not %.80q", flag, pair)
		} else if all == nil {
			all = make(map[string]V)
		}
		all[name] = add(all[name], value)
	}
	return all, nil
}

func commandWords(text string) (words []string, err error) {
	if strings.HasPrefix(text, "[") {
		err = json.Unmarshal([]byte(text), &words)
	} else if !strings.ContainsAny(text, `"'\$|;&<>`) {
		words = strings.Fields(text)
	}
	if err != nil || len(words) == 0 {
		return nil, fleet.Refuse(fleet.Invalid, "--power-command must be plain words or a JSON list, since no shell reads it").
			Try(`write it as in: --power-command '["sh", "-c", "..."]'`)
	}
	return words, nil
}

func (a *app) readBMCPassword(path string) (*string, error) {
	name, data, err := a.readFile(path, fleet.KiB)
	if err == nil {
		data, err = textfile.Text(name, data)
	}
	if err != nil {
		// The path is not repeated, in case it is the password itself.
		return nil, fleet.Refuse(fleet.Invalid, "--bmc-password-file does not name a short text file that can be read").
			Try("put the password in a file and name that, or pipe it to --bmc-password-file -")
	}
	return new(strings.TrimRight(string(data), "\n")), nil
}
