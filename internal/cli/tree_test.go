package cli

import (
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func newTree() (*app, *cobra.Command) {
	a := &app{stdout: io.Discard, stderr: io.Discard, format: formatTable}
	return a, a.root()
}

// visible returns a command, and all under it that help shows.
func visible(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, sub := range cmd.Commands() {
		if !sub.Hidden {
			all = append(all, visible(sub)...)
		}
	}
	return all
}

func TestEveryArgumentHasCompletion(t *testing.T) {
	a, root := newTree()
	for _, cmd := range visible(root) {
		words, _ := placeholders(cmd.Use)
		if cmd.ValidArgsFunction != nil {
			continue
		} else if a.argumentsCompleter(cmd) == nil {
			t.Errorf("%s: nothing completes one of %q; teach it to wordCompleter", cmd.CommandPath(), words)
		}
		if len(words) == 0 && !cmd.HasSubCommands() && cmd.ValidateArgs([]string{"x"}) == nil {
			t.Errorf("%s takes arguments that its usage line does not name", cmd.CommandPath())
		}
	}
}

func TestPlaceholders(t *testing.T) {
	for use, want := range map[string]string{
		"apply -f FILE...":           "FILE...",
		"list":                       "",
		"down NODE --reason TEXT":    "NODE",
		"logs NAME [ROLE [INDEX]]":   "NAME ROLE INDEX",
		"power on|off NODE":          "on|off NODE",
		"run [flags] -- COMMAND...":  "COMMAND...",
		"up [--wait] [FILE...]":      "FILE...",
		"adopt (ID... | --all KIND)": "ID...",
		"take (--flavor F | --resource-class C | NODE...)": "NODE...",
	} {
		words, repeats := placeholders(use)
		got := strings.Join(words, " ")
		if repeats {
			got += "..."
		}
		if got != want {
			t.Errorf("placeholders(%q) = %q, want %q", use, got, want)
		}
	}
}

func TestEveryListCanBeWatched(t *testing.T) {
	_, root := newTree()
	for _, cmd := range visible(root) {
		if flag := cmd.Flag("watch"); strings.HasPrefix(cmd.Short, "List ") && (flag == nil || flag.Shorthand != "w") {
			t.Errorf("%s has no -w", cmd.CommandPath())
		}
	}
}

var (
	// invocation finds ostler's arguments, up to where the shell takes over.
	invocation = regexp.MustCompile(`(?:^|[\s(])ostler((?: +(?:'[^']*'|"[^"]*"|\$\([^)]*\)|[^\s|;&<>)#'"])+)*)`)
	argument   = regexp.MustCompile(`(?:'[^']*'|"[^"]*"|\$\([^)]*\)|\S)+`)
)

// invocations returns the arguments of each ostler command in some shell, those that others substitute too.
func invocations(text string) (all [][]string) {
	for _, match := range invocation.FindAllStringSubmatch(text, -1) {
		all = append(append(all, argument.FindAllString(match[1], -1)), invocations(match[1])...)
	}
	return all
}

func TestEveryHelpHasExamplesThatWork(t *testing.T) {
	_, root := newTree()
	for _, cmd := range visible(root) {
		shown := false
		for _, args := range invocations(cmd.Example) {
			_, fresh := newTree() // flags remember their values
			found, rest, err := fresh.Find(args)
			if err == nil {
				err = found.ParseFlags(rest)
			}
			if err == nil {
				err = found.ValidateArgs(found.Flags().Args())
			}
			if words, _ := placeholders(found.Use); err != nil || found.HasSubCommands() && len(words) < found.Flags().NArg() {
				t.Errorf("%s: the example %q is no command: %v", cmd.CommandPath(), args, err)
			}
			shown = shown || strings.HasPrefix(found.CommandPath()+" ", cmd.CommandPath()+" ")
		}
		if !shown {
			t.Errorf("%s has no example of itself", cmd.CommandPath())
		}
	}
}
