package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// A footer is the same on every page.
type footer struct{ version, date string }

func nameOf(cmd *cobra.Command) string { return strings.ReplaceAll(cmd.CommandPath(), " ", "-") }

func documented(cmd *cobra.Command) []*cobra.Command {
	return slices.DeleteFunc(slices.Clone(cmd.Commands()), func(sub *cobra.Command) bool { return !sub.IsAvailableCommand() })
}

// pageOf writes a command's help as roff. Cobra's own generator reads help as
// Markdown, which loses characters, and shows flags as --wait[=false].
func pageOf(cmd *cobra.Command, f footer) string {
	var b strings.Builder
	section := func(title, body string) {
		if body != "" {
			fmt.Fprintf(&b, ".SH %s\n%s\n", title, strings.TrimSuffix(body, "\n"))
		}
	}
	// A word that is broken across lines could not be typed as it is shown.
	fmt.Fprintf(&b, ".TH %s 1 %s \"ostler %s\" \"ostler manual\"\n.nh\n.ad l\n", strings.ToUpper(nameOf(cmd)), f.date, f.version)
	section("NAME", roff(nameOf(cmd)+" - "+cmd.Short))
	section("SYNOPSIS", roff(cmd.UseLine()))
	section("DESCRIPTION", strings.ReplaceAll(roff(cmp.Or(cmd.Long, cmd.Short+".")), "\n\\&\n", "\n.PP\n"))
	var commands string
	for _, sub := range documented(cmd) {
		commands += fmt.Sprintf(".TP\n.BR %s (1)\n%s\n", escape.Replace(nameOf(sub)), roff(sub.Short))
	}
	section("COMMANDS", commands)
	section("OPTIONS", optionsOf(cmd.LocalFlags())+optionsOf(cmd.InheritedFlags()))
	if cmd.Example != "" {
		section("EXAMPLES", ".nf\n"+roff(strings.ReplaceAll(strings.TrimPrefix(cmd.Example, "  "), "\n  ", "\n"))+"\n.fi")
	}
	if cmd.HasParent() {
		section("SEE ALSO", ".BR "+escape.Replace(nameOf(cmd.Parent()))+" (1)")
	} else {
		section("SEE ALSO", "The manual, in /usr/share/doc/ostler.")
	}
	return b.String()
}

func optionsOf(flags *pflag.FlagSet) (options string) {
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		value, usage := pflag.UnquoteUsage(f)
		names := "--" + f.Name
		if f.Shorthand != "" {
			names = "-" + f.Shorthand + ", " + names
		}
		if f.NoOptDefVal != "" {
			value = ""
		}
		if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, f.DefValue) {
			usage += " (default: " + f.DefValue + ")"
		}
		options += fmt.Sprintf(".TP\n\\fB%s\\fR \\fI%s\\fR\n%s\n", escape.Replace(names), value, roff(usage))
	})
	return options
}

// escape keeps the characters that a shell cares about from being set as typography.
var escape = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "~", `\(ti`, "^", `\(ha`)

// roff also keeps a line that starts with a dot from being taken as a request.
func roff(text string) string {
	return strings.TrimPrefix(strings.ReplaceAll("\n"+escape.Replace(strings.TrimSpace(text)), "\n", "\n\\&"), "\n")
}
