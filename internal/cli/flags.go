package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/client"
)

// usualLimit is how many items a list shows, of a history that may be long.
const usualLimit = 100

// limitFlag adds --limit to a list that comes in pages.
func limitFlag(cmd *cobra.Command, limit *int, byDefault int, things string) {
	cmd.Flags().IntVar(limit, "limit", byDefault, "how many "+things+" to show; 0 for all")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if *limit < 0 {
			return usagef(cmd, "--limit cannot be negative")
		}
		return nil
	}
}

// cappedLimitFlag adds --limit to a list that the server cuts short, at the most that it gives.
func cappedLimitFlag(cmd *cobra.Command, limit *int, byDefault, most int, things string) {
	cmd.Flags().IntVar(limit, "limit", byDefault, fmt.Sprintf("how many %s; 0 for the most, which is %d", things, most))
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		*limit = cmp.Or(*limit, most)
		return checkRange(cmd, "limit", *limit, most)
	}
}

// ownerFlag adds --owner to a list, and --user, since the JSON of some kinds of work has one word and of others the other.
func ownerFlag(cmd *cobra.Command, owner *string, things string) {
	cmd.Flags().StringVar(owner, "owner", "", "only this user's "+things)
	cmd.Flags().StringVar(owner, "user", "", "the same as --owner")
}

// keyFlag adds --idempotency-key, and returns what makes the context for the command's one write.
func keyFlag(cmd *cobra.Command) func(context.Context) context.Context {
	key := cmd.Flags().String("idempotency-key", "", "a key with which repeating this command, within a day, submits nothing more")
	return func(ctx context.Context) context.Context { return client.WithIdempotencyKey(ctx, *key) }
}

func checkRange(cmd *cobra.Command, flag string, value, most int) error {
	if value < 1 || value > most {
		return usagef(cmd, "--%s must be from 1 to %d, not %d", flag, most, value)
	}
	return nil
}

// ifGiven returns a flag's value, or nil if the command line does not have it.
func ifGiven[T any](cmd *cobra.Command, flag string, value T) *T {
	if !cmd.Flags().Changed(flag) {
		return nil
	}
	return &value
}
