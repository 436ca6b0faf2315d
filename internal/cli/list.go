package cli

import (
	"context"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/client"
)

// printList makes the body of a command that prints a list, as a table with a row for each item.
func printList[T any](a *app, list func(*client.Client, context.Context) ([]T, error), header string, row func(T) []string) func(*cobra.Command, []string) error {
	return a.online(func(ctx context.Context, c *client.Client, _ []string) error {
		items, err := list(c, ctx)
		if err != nil {
			return err
		}
		return a.print(items, func(w io.Writer) {
			t := newTable(w, strings.Fields(header)...)
			for _, item := range items {
				t.row(row(item)...)
			}
			t.end()
		})
	})
}
