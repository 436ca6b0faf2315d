package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/internal/agent/power"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

func (a *app) bmcCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "bmc on|off|cycle|status",
		Short:  "Switch a node's power; a runner starts it",
		Hidden: true,
		Args:   takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, stop := a.interruptible(cmd.Context())
			defer stop()
			state, err := switchPower(ctx, args[0])
			message := string(state)
			if refusal := (*fleet.Refusal)(nil); errors.As(err, &refusal) {
				message = refusal.Error() + "; " + refusal.Remedy
			} else if err == nil {
				fmt.Fprintln(a.stdout, state)
			}
			if log := os.Getenv("OSTLER_TERMINATION_LOG"); log != "" {
				err = errors.Join(err, os.WriteFile(log, []byte(message), 0o600))
			}
			return err
		},
	}
}

// switchPower takes its settings from the environment, since arguments would show the password to everyone.
func switchPower(ctx context.Context, action string) (power.State, error) {
	var p fleet.Power
	if json.Unmarshal([]byte(os.Getenv("OSTLER_POWER")), &p) != nil { // the error could quote the password
		return "", fleet.Refuse(fleet.Invalid, "OSTLER_POWER does not hold a node's power settings as JSON").Try("this command is for runners; use: ostler node power")
	}
	text := cmp.Or(os.Getenv("OSTLER_POWER_TIMEOUT"), "1m")
	timeout, err := time.ParseDuration(text)
	if err != nil || timeout <= 0 {
		return "", fleet.Refuse(fleet.Invalid, "OSTLER_POWER_TIMEOUT is %q, which is not a length of time", text).Try("write it as 90s or 2m")
	}
	return power.Do(ctx, action, cmp.Or(os.Getenv("OSTLER_TARGET"), "the node"), p, timeout)
}
