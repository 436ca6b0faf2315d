package cli

import (
	"regexp"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/api"
)

var colours = regexp.MustCompile("\x1b\\[[0-9]*m")

func TestColourChangesNothingElse(t *testing.T) {
	write := func(s screen) string {
		p := &page{screen: s}
		rows := newTable(p, "NAME", "STATE", "WHY")
		rows.row("failed", "up", "")
		rows.row("\x1b[31m", "running,unreachable", "a\tb")
		rows.row("試験", "new", "c")
		rows.end()
		return p.String()
	}
	const want = `NAME      STATE                WHY
failed    up                   -
\x1b[31m  running,unreachable  a\tb
試験      new                  c
`
	coloured := write(screen{colour: true})
	if got := write(screen{}); got != want || colours.ReplaceAllString(coloured, "") != want {
		t.Errorf("got\n%s\nand in colour\n%s\nwant\n%s", got, coloured, want)
	}
	for _, part := range []string{"\nfailed  ", string(good) + "up" + reset, string(bad) + "running,unreachable" + reset} {
		if !strings.Contains(coloured, part) {
			t.Errorf("%q lacks %q", coloured, part)
		}
	}
}

func TestFit(t *testing.T) {
	for text, want := range map[string]string{
		"12345678":                        "12345678",
		"123456789":                       "12345...",
		"試験試験試":                           "試験...",
		string(bad) + "12345678" + reset:  string(bad) + "12345678" + reset,
		string(bad) + "123456789" + reset: string(bad) + "12345" + reset + "...",
	} {
		if got := (screen{width: 8}).fit(text); got != want {
			t.Errorf("fit(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestAWorkloadsHintHasItsOwnLine(t *testing.T) {
	var out strings.Builder
	writePodFailures(&out, []api.Run{{Pod: "web-1", Message: "out of memory\n", Hint: "raise its limit"}})
	if want := "\nLatest:\n  out of memory\n  hint: raise its limit\n"; !strings.HasSuffix(out.String(), want) {
		t.Errorf("got %q, want it to end with %q", out.String(), want)
	}
}

func TestAStreamPrintsOnlyChanges(t *testing.T) {
	var stdout, stderr strings.Builder
	s := &stream{stdout: &stdout, stderr: &stderr, spaced: true}
	for _, text := range []string{"a\n", "a\n", "b\n", "a\n"} {
		f := frame{&page{}, &page{}}
		f.results.WriteString(text)
		f.notes.WriteString("warning\n")
		if err := s.show(f); err != nil {
			t.Fatal(err)
		}
	}
	if stdout.String() != "a\n\nb\n\na\n" || stderr.String() != "warning\n" {
		t.Errorf("it printed %q, and noted %q", &stdout, &stderr)
	}
}
