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
)

// A lister fetches all of a list, as a method of the client does.
type lister[T any] = func(*client.Client, context.Context) ([]T, error)

// printList makes the body of a command that prints a list, as a table with a row for each item.
func printList[T any](a *app, list lister[T], header string, row func(T) []string) func(*cobra.Command, []string) error {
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

// printOne makes the body of a command that gives its argument to a method of the client, and prints the reply.
func printOne[T any](a *app, ask func(*client.Client, context.Context, string) (T, error), write func(io.Writer, T)) func(*cobra.Command, []string) error {
	return a.online(func(ctx context.Context, c *client.Client, args []string) error {
		reply, err := ask(c, ctx, args[0])
		if err != nil {
			return err
		}
		return a.print(reply, func(w io.Writer) { write(w, reply) })
	})
}

// byOwner adds --owner to a command whose list the server gives whole, and returns the list that obeys it.
func byOwner[T any](cmd *cobra.Command, things string, list lister[T], ownerOf func(T) string) lister[T] {
	var owner string
	ownerFlag(cmd, &owner, things)
	return func(c *client.Client, ctx context.Context) ([]T, error) {
		items, err := list(c, ctx)
		return slices.DeleteFunc(items, func(item T) bool { return owner != "" && ownerOf(item) != owner }), err
	}
}

func writeRemoved(noun string) func(io.Writer, api.Removed) {
	return func(w io.Writer, r api.Removed) { fmt.Fprintf(w, "%s %s was removed\n", noun, line(r.Name)) }
}
