package docs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ostler-fleet/ostler/internal/cli"
)

// TestCommandsParse covers those that are run too, since a machine may lack what it takes to run them.
func TestCommandsParse(t *testing.T) {
	tally := make(map[string]int)
	for _, p := range manual(t) {
		for _, b := range p.blocks {
			for _, c := range b.commands {
				tally[b.fate(c)]++
				if b.notRun != "" {
					t.Logf("%s is not run: %s", c.at, b.notRun)
				}
				if err := checkCommand(c); err != nil {
					t.Errorf("%s: %s: %v", c.at, c.text, err)
				}
			}
		}
	}
	t.Logf("commands in blocks: %v", tally)
}

func (b block) fate(c command) string {
	switch {
	case b.notRun != "":
		return "only parsed"
	case c.builds():
		return "Go's own"
	case b.on != nil:
		return "run in namespaces"
	}
	return "run"
}

func checkCommand(c command) (err error) {
	for _, args := range c.ostlerCalls() {
		err = errors.Join(err, parse(args, true))
	}
	for _, call := range c.calls {
		for _, word := range call {
			if call[0] == "go" && ourPackage.MatchString(word) {
				_, missing := os.Stat(filepath.Join(root, strings.TrimSuffix(word, "...")))
				err = errors.Join(err, missing)
			}
		}
	}
	return err
}

var ourPackage = regexp.MustCompile(`^\./(api|client|cmd|examples|internal|test)\b`)

var commented = regexp.MustCompile(`(?m)^#   (\S.*)$`)

func TestCommandsInTheExamplesCommentsParse(t *testing.T) {
	count := 0
	for _, name := range filesUnder(t, ".yaml", "examples") {
		text, err := os.ReadFile(filepath.Join(root, name))
		must(t, err)
		for _, line := range commented.FindAllStringSubmatch(string(text), -1) {
			commands, err := readScript(piece{line[1], name + ":1"})
			if err != nil {
				t.Errorf("%s: %s: %v", name, line[1], err)
			}
			for _, c := range commands {
				count++
				if err := checkCommand(c); err != nil {
					t.Errorf("%s: %s: %v", name, c.text, err)
				}
			}
		}
	}
	if t.Logf("%d commands", count); count == 0 {
		t.Error("no example says how to run it")
	}
}

func TestCommandsInTheTextParse(t *testing.T) {
	count := 0
	for _, p := range manual(t) {
		for _, span := range p.spans {
			found, err := checkSpan(span.text)
			if count += found; err != nil {
				t.Errorf("%s: %s: %v", span.at, span.text, err)
			}
		}
	}
	t.Logf("%d commands", count)
}

func checkSpan(span string) (found int, err error) {
	all, err := mentioned(span)
	for _, args := range all {
		err = errors.Join(err, parse(args, false))
	}
	return len(all), err
}

var (
	namesOstler = regexp.MustCompile(`(^|[ (])ostler `)
	choices     = regexp.MustCompile(`\b[a-z-]+(\|[a-z-]+)+`)
	optional    = strings.NewReplacer("[", "", "]", "")
)

// mentioned returns the commands in a span. It may be in the form of a usage line, and as in a table, leave "ostler" out.
func mentioned(span string) (all [][]string, err error) {
	span = optional.Replace(strings.ReplaceAll(span, `\|`, "|"))
	if verbs := choices.FindString(span); verbs != "" {
		for verb := range strings.SplitSeq(verbs, "|") {
			more, failure := mentioned(strings.Replace(span, verbs, verb, 1))
			all, err = append(all, more...), errors.Join(err, failure)
		}
		return all, err
	}
	if first, _, more := strings.Cut(span, " "); more && isGroup(first) {
		span = "ostler " + span
	}
	if !namesOstler.MatchString(span) || span == "ostler backup 1" { // which is the first line of a backup
		return nil, nil
	}
	commands, err := readScript(piece{span, ":0"})
	for _, c := range commands {
		all = append(all, c.ostlerCalls()...)
	}
	return all, err
}

var groups = sync.OnceValue(func() []*cobra.Command { return cli.Tree().Commands() })

func isGroup(name string) bool {
	return slices.ContainsFunc(groups(), func(cmd *cobra.Command) bool { return cmd.Name() == name && cmd.HasSubCommands() })
}

// placeholder is a word that stands for a value: N, FILE..., or a variable.
var placeholder = regexp.MustCompile(`^[A-Z][A-Z_]*(\.\.\.)?$|^\.\.\.$|\$`)

// parse puts arguments to the real commands. Unless they are whole, as in a block, they may stop short:
// text can name a command without its arguments, and a flag without its value.
func parse(args []string, whole bool) error {
	tree := cli.Tree() // a new one, since flags remember their values
	tree.InitDefaultHelpCmd()
	cmd, rest, err := tree.Find(args)
	if err != nil {
		return err
	}
	if !whole && len(rest) > 0 && placeholder.MatchString(rest[0]) && slices.ContainsFunc(cmd.Commands(), func(verb *cobra.Command) bool {
		return parse(append(strings.Fields(verb.CommandPath())[1:], rest[1:]...), whole) == nil
	}) {
		return nil // it stands for a verb
	}
	cmd.InitDefaultHelpFlag()
	cmd.InitDefaultVersionFlag()
	flags := cmd.Flags()
	err = flags.ParseAll(rest, func(flag *pflag.Flag, value string) error {
		if placeholder.MatchString(value) {
			return nil
		}
		return flags.Set(flag.Name, value)
	})
	if noValue := (*pflag.ValueRequiredError)(nil); err != nil && (whole || !errors.As(err, &noValue)) {
		return err
	}
	switch words := flags.Args(); {
	case !whole && len(words) == 0, flags.Changed("help"):
		return nil
	case cmd.HasSubCommands() && len(words) > 0 && cmd.Use == cmd.Name():
		return fmt.Errorf("%s has no command %q", cmd.CommandPath(), words[0])
	default:
		return errors.Join(checkChoices(cmd, words), cmd.ValidateArgs(words), cmd.ValidateFlagGroups())
	}
}

// checkChoices holds each argument to its fixed values, where the usage line gives them as on|off.
func checkChoices(cmd *cobra.Command, words []string) error {
	for i, usage := range strings.Fields(cmd.Use)[1:] {
		if i < len(words) && choices.FindString(usage) == usage && !slices.Contains(strings.Split(usage, "|"), words[i]) {
			return fmt.Errorf("%q is not one of %s", words[i], usage)
		}
	}
	return nil
}
