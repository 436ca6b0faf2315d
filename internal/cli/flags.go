package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/client"
)

func limitFlag(cmd *cobra.Command, limit *int, things string) {
	cmd.Flags().IntVar(limit, "limit", 100, "how many "+things+" to show; 0 for all")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if *limit < 0 {
			return usagef(cmd, "--limit cannot be negative")
		}
		return nil
	}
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
