// Package cli is ostler's command line, with one file for each command.
//
// Results go to standard output, and progress and errors to standard error.
// Commands that need a server use package client and nothing else.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/agent"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// An app is what every command shares.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	format         format
	site           string // from --site
	hooks          agent.Hooks
	// captor is the client of the watch or the completion that is running a command, if one is.
	captor *client.Client
	// tidiesUp is set by a command that must finish something after an interrupt, such as cancelling its job.
	tidiesUp bool
	// interrupted is set once a command has returned after an interrupt.
	interrupted bool
}

// Main runs the command that the process's arguments name, and returns its exit status.
func Main() int { return MainWith(agent.Hooks{}) }

// MainWith is Main for tests, whose agents may need hooks.
func MainWith(hooks agent.Hooks) int {
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, format: formatTable, hooks: hooks}
	return a.execute(context.Background(), os.Args[1:])
}

// execute runs a command line, reports any error, and returns the exit status.
func (a *app) execute(ctx context.Context, args []string) int {
	root := a.root()
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	var status exitStatus
	switch {
	case err == nil:
		return 0
	case errors.As(err, &status):
		return int(status)
	case a.interrupted && errors.Is(err, context.Canceled):
		return int(exitInterrupted)
	}
	a.report(err)
	return 1
}

// An exitStatus ends a command that has already said all that it has to say.
type exitStatus int

const exitInterrupted exitStatus = 130

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// report prints an error's cause and, below it, its remedy. Each part of a
// joined error is printed so.
func (a *app) report(err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, part := range joined.Unwrap() {
			a.report(part)
		}
		return
	}
	if refusal := (*api.Error)(nil); errors.As(err, &refusal) && len(refusal.Problems) > 1 {
		for _, p := range refusal.Problems {
			a.report(&api.Error{Message: p.Message, Remedy: p.Remedy})
		}
		return
	}
	a.notef("error: %s", err)
	var hinted interface{ Hint() string }
	if errors.As(err, &hinted) && hinted.Hint() != "" {
		a.notef("hint: %s", hinted.Hint())
	}
}

// notef prints a line of progress or advice.
func (a *app) notef(format string, args ...any) {
	fmt.Fprintln(a.stderr, screenOf(a.stderr).labelled(block(fmt.Sprintf(format, args...))))
}

// usagef refuses a command line, and points to the command's help.
func usagef(cmd *cobra.Command, format string, args ...any) error {
	return fleet.Refuse(fleet.Invalid, format, args...).Try("see: %s --help", cmd.CommandPath())
}

// takes checks the number of arguments. A negative most allows any number.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least, least > 0 && args[0] == "":
			return usagef(cmd, "an argument is missing; usage: %s", cmd.UseLine())
		case most >= 0 && len(args) > most:
			return usagef(cmd, "unexpected argument %q; usage: %s", args[most], cmd.UseLine())
		}
		return nil
	}
}

// nearest goes by length, since a name of two letters is within two slips of any short word.
func nearest(word string, names []string) string {
	off := func(name string) int { return max(len(name)-len(word), len(word)-len(name)) }
	return slices.MinFunc(names, func(a, b string) int { return off(a) - off(b) })
}

// group returns a command that only holds others.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:                        use,
		Short:                      short,
		Args:                       cobra.ArbitraryArgs,
		SuggestionsMinimumDistance: 2,
		// Left to itself, cobra answers a mistyped verb with help and status 0.
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				return fleet.Refuse(fleet.Invalid, "unknown command %q", args[0]).Try("did you mean: %s %s", cmd.CommandPath(), nearest(args[0], near))
			}
			return usagef(cmd, "unknown command %q", args[0])
		},
	}
	cmd.AddCommand(commands...)
	return cmd
}
