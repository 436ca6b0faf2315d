package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// onTerminal reports whether a person types standard input.
func (a *app) onTerminal() bool {
	f, ok := a.stdin.(*os.File)
	return ok && isTerminal(f)
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// askUnseen reads from the terminal without echo, until a line ends and the text is whole. The terminal
// is raw meanwhile: otherwise it would cut a long line short, and leave the rest of a paste for the shell to run.
func (a *app) askUnseen(ctx context.Context, prompt string, whole func(text string) bool) (string, error) {
	fd := int(a.stdin.(*os.File).Fd())
	was, err := term.MakeRaw(fd)
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(fd, was); fmt.Fprintln(a.stderr) }()
	fmt.Fprint(a.stderr, prompt)
	var text string
	read := make(chan error, 1)
	// No read of a terminal can be cancelled, and the process ends soon after one is left behind.
	go func() {
		var err error
		text, err = readTyped(a.stdin, whole)
		read <- err
	}()
	select {
	case err := <-read:
		return text, err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// readTyped does for a raw terminal what little editing makes sense unseen.
func readTyped(keys io.Reader, whole func(string) bool) (string, error) {
	const interrupt, endOfFile, backspace, eraseLine, rubOut = 0x03, 0x04, 0x08, 0x15, 0x7f
	var typed []byte
	for chunk := make([]byte, 4096); ; {
		n, err := keys.Read(chunk)
		if err != nil {
			return "", fmt.Errorf("read the terminal: %w", err)
		}
		for _, key := range chunk[:n] {
			switch key {
			case interrupt:
				return "", exitInterrupted
			case endOfFile:
				return strings.TrimRight(string(typed), "\n"), nil
			case backspace, rubOut:
				runes := []rune(string(typed))
				typed = []byte(string(runes[:max(len(runes)-1, 0)]))
			case eraseLine:
				typed = nil
			case '\r':
				typed = append(typed, '\n')
			default:
				typed = append(typed, key)
			}
		}
		if text := string(typed); strings.HasSuffix(text, "\n") && whole(text) {
			return strings.TrimRight(text, "\n"), nil
		}
	}
}
