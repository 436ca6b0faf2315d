package docs

import (
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A command is one statement of a block, which may be a pipeline or a list.
type command struct {
	piece
	calls     [][]string // the words of each program that it starts, unquoted and not expanded
	redirects []string
	shown     []string // what the page says that it prints
}

// readScript splits shell text into its commands.
func readScript(script piece) (commands []command, err error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script.text), "")
	if err != nil {
		return nil, err
	}
	for _, statement := range file.Stmts {
		if statement.Background {
			return nil, errors.New("the command after an & does not wait for it to be ready, so send the reader to another terminal")
		}
		c := command{piece: piece{source(statement), below(script.at, int(statement.Pos().Line())-1)}}
		syntax.Walk(statement, func(node syntax.Node) bool {
			switch node := node.(type) {
			case *syntax.CallExpr:
				var words []string
				for _, word := range node.Args {
					words = append(words, unquote(word.Parts))
				}
				if len(words) > 0 {
					c.calls = append(c.calls, words)
				}
			case *syntax.Redirect:
				c.redirects = append(c.redirects, unquote(node.Word.Parts))
			}
			return true
		})
		commands = append(commands, c)
	}
	return commands, nil
}

// readTranscript reads commands that each follow a $, and the output beneath them.
func readTranscript(transcript piece) (commands []command, err error) {
	for n, line := range strings.Split(transcript.text, "\n") {
		typed, isCommand := strings.CutPrefix(line, "$ ")
		switch {
		case isCommand:
			more, err := readScript(piece{typed, below(transcript.at, n)})
			if err != nil {
				return nil, err
			}
			commands = append(commands, more...)
		case len(commands) == 0:
			return nil, errors.New("a console block must begin with $ and a command")
		case strings.TrimSpace(line) != "":
			last := &commands[len(commands)-1]
			last.shown = append(last.shown, line)
		}
	}
	return commands, nil
}

func below(at string, lines int) string {
	file, line, _ := strings.Cut(at, ":")
	first, _ := strconv.Atoi(line) // the tests wrote it
	return file + ":" + strconv.Itoa(first+lines)
}

func source(node syntax.Node) string {
	var text strings.Builder
	_ = syntax.NewPrinter().Print(&text, node) // it has just been parsed
	return strings.TrimSpace(text.String())
}

func unquote(parts []syntax.WordPart) (word string) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.SglQuoted:
			word += part.Value
		case *syntax.DblQuoted:
			word += unquote(part.Parts)
		default:
			word += source(part)
		}
	}
	return word
}

// fromSource is how a reader who has not installed ostler starts it.
const fromSource = "go run ./cmd/ostler"

// ostlerArgs returns the arguments of a call of ostler, however that is started.
func ostlerArgs(call []string) (args []string, ok bool) {
	for len(call) > 1 && (call[0] == "sudo" || call[0] == "env" || strings.HasPrefix(call[0], "-") || strings.Contains(call[0], "=")) {
		if call[0] == "-u" && len(call) > 2 {
			call = call[1:] // the account, which may well be named ostler
		}
		call = call[1:]
	}
	switch {
	case len(call) >= 3 && strings.Join(call[:3], " ") == fromSource:
		return call[3:], true
	case path.Base(call[0]) == "ostler":
		return call[1:], true
	}
	return nil, false
}

// ostlerCalls returns the arguments of each ostler in the command.
func (c command) ostlerCalls() (all [][]string) {
	for _, call := range c.calls {
		if args, ok := ostlerArgs(call); ok {
			all = append(all, args)
		}
	}
	return all
}

// starts returns "server" or "agent" if the command starts one.
func (c command) starts() string {
	for _, args := range c.ostlerCalls() {
		switch {
		case len(args) == 0:
		case args[0] == "agent":
			return "agent"
		case args[0] == "up", args[0] == "server" && (len(args) == 1 || strings.HasPrefix(args[1], "-")):
			return "server"
		}
	}
	return ""
}

// has reports whether a program in the command is given one of the flags.
func (c command) has(program string, flags ...string) bool {
	return slices.ContainsFunc(c.calls, func(call []string) bool {
		if args, ok := ostlerArgs(call); ok {
			call = append([]string{"ostler"}, args...)
		}
		return call[0] == program && slices.ContainsFunc(call, func(word string) bool { return slices.Contains(flags, word) })
	})
}

// follows reports whether the command prints until it is interrupted.
func (c command) follows() bool {
	return c.has("ostler", "--follow", "--watch", "-w") || c.has("curl", "-N") || c.has("ostler", "logs") && c.has("ostler", "-f")
}

// builds reports whether the command is Go's own, as go test is. To run those here would have no end.
func (c command) builds() bool {
	return len(c.ostlerCalls()) == 0 && slices.ContainsFunc(c.calls, func(call []string) bool { return call[0] == "go" })
}
