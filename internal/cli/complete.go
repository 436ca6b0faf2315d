package cli

import (
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// completeWithin bounds how long a server that has hung can hold up a shell.
const completeWithin = time.Second

// A completer completes one argument, or one flag's value.
type completer = cobra.CompletionFunc

// A choice is a word that completion offers, with a note to show beside it.
type choice struct{ word, note string }

// A query is a command line that is being completed.
type query struct {
	cmd   *cobra.Command
	args  []string // those before the word
	typed string   // of the word
}

// addCompletion adds cobra's commands now rather than later, so that they can be given examples.
func addCompletion(root *cobra.Command) {
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	subcommand(root, "help").Example = "  ostler help job list"
	cmd := subcommand(root, "completion")
	cmd.Short = "Print a script that has a shell complete commands, flags and live names"
	for _, shell := range [][2]string{
		{"bash", "  source <(ostler completion bash)   # in ~/.bashrc"},
		{"zsh", "  source <(ostler completion zsh)    # in ~/.zshrc, after compinit"},
		{"fish", "  ostler completion fish | source    # in ~/.config/fish/config.fish"},
		{"powershell", "  ostler completion powershell | Out-String | Invoke-Expression"},
	} {
		subcommand(cmd, shell[0]).Example = shell[1]
		cmd.Example = strings.TrimPrefix(cmd.Example+"\n"+shell[1], "\n")
	}
}

// subcommand returns nil if there is no parent, or it has no such command.
func subcommand(parent *cobra.Command, name string) *cobra.Command {
	if parent != nil {
		for _, cmd := range parent.Commands() {
			if cmd.Name() == name {
				return cmd
			}
		}
	}
	return nil
}

// prepareCompletion readies the one command that a shell asks about, so that no other run pays for completion.
func (a *app) prepareCompletion(root *cobra.Command, words []string) {
	root.SetErr(io.Discard)
	cmd, _, err := root.Find(words[:len(words)-1])
	if err != nil {
		return
	}
	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = a.argumentsCompleter(cmd)
	}
	// The flag, if it is a flag's value that is wanted, is in one of the last two words.
	for _, word := range words[max(len(words)-2, 0):] {
		word, _, _ = strings.Cut(word, "=")
		flag := cmd.Flag(strings.TrimPrefix(word, "--"))
		if len(word) > 1 && word[0] == '-' && word[1] != '-' {
			flag = cmd.Flags().ShorthandLookup(word[len(word)-1:])
		}
		if flag != nil && strings.HasPrefix(word, "-") {
			// A command that has its own completer for the flag keeps it.
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, a.flagCompleter(cmd, flag.Name, flag.Usage))
		}
	}
}

// placeholders returns the words of a usage line that stand for arguments, and whether the last may be repeated.
func placeholders(use string) (words []string, repeats bool) {
	fields := strings.Fields(use)[1:]
	for i := 0; i < len(fields); i++ {
		switch word := strings.Trim(fields[i], "[]()"); {
		case word == "|" || word == "--" || word == "flags":
		case strings.HasPrefix(word, "-"):
			// Its value is no argument, unless more may follow it, as in -f FILE...
			if word == strings.TrimLeft(fields[i], "[(") && i+1 < len(fields) && !strings.HasSuffix(fields[i+1], "...") {
				i++
			}
		default:
			word, repeats = strings.CutSuffix(word, "...")
			words = append(words, strings.Trim(word, "[]"))
		}
	}
	return words, repeats
}

// argumentsCompleter works from a command's usage line. It returns nil if that has a word that it does not know.
func (a *app) argumentsCompleter(cmd *cobra.Command) completer {
	words, repeats := placeholders(cmd.Use)
	each := make([]completer, len(words))
	for i, word := range words {
		if each[i] = a.wordCompleter(cmd, word); each[i] == nil {
			return nil
		}
	}
	return func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		switch {
		case len(args) < len(each):
			return each[len(args)](cmd, args, typed)
		case repeats:
			found, directive := each[len(each)-1](cmd, args, typed)
			return slices.DeleteFunc(found, func(c cobra.Completion) bool {
				word, _, _ := strings.Cut(c, "\t")
				return slices.Contains(args, word)
			}), directive
		}
		return nothing(cmd, args, typed)
	}
}

func nothing(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveNoFileComp
}

func files(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveDefault
}

func folders(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveFilterDirs
}

func oneOf(words ...string) completer {
	return func(_ *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		return offer(bare(words), typed)
	}
}

func bare(words []string) (choices []choice) {
	for _, word := range words {
		choices = append(choices, choice{word: word})
	}
	return choices
}

// A source asks the server for choices.
type source func(context.Context, *client.Client, query) ([]choice, error)

// live completes from the server. An error would land in the middle of a command line, so there is none.
func (a *app) live(ask source, always ...string) completer {
	return func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		var choices []choice
		if c, err := a.connect(); err == nil {
			defer c.Close()
			ctx, cancel := context.WithTimeout(cmd.Context(), completeWithin)
			defer cancel()
			choices, _ = ask(ctx, c, query{cmd, args, typed})
		}
		return offer(append(choices, bare(always)...), typed)
	}
}

// offer keeps the choices that begin with what was typed, in their order. Other users wrote
// them, and shells differ in how well they quote, so a word that needs quoting is left out.
func offer(choices []choice, typed string) (offered []cobra.Completion, _ cobra.ShellCompDirective) {
	seen := make(map[string]bool)
	for _, c := range choices {
		if strings.HasPrefix(c.word, typed) && fleet.ShellWords(c.word) == c.word && !seen[c.word] {
			seen[c.word] = true
			offered = append(offered, strings.TrimSuffix(cobra.CompletionWithDesc(c.word, line(clip(c.note, 60))), "\t"))
		}
	}
	return offered, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}
