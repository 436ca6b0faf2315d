package cli

import (
	"bytes"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/evidence/sacct"
)

// FuzzTemplate does not run what it reads, since a template may loop for as long as its author likes.
func FuzzTemplate(f *testing.F) {
	f.Add("\ufeff{{range .Roles.web}}server {{.Host}}:{{.Ports.http}};{{end}}\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		var out bytes.Buffer
		a := &app{stdin: strings.NewReader(text), stdout: &out}
		printer, err := a.templatePrinter("-")
		if err != nil || strings.Contains(text, "range") || strings.Contains(text, "template") || strings.Contains(text, "block") {
			return
		}
		if err := printer(api.Registry{}); err != nil && out.Len() > 0 {
			t.Errorf("%q was printed before: %v", out.String(), err)
		}
	})
}

func FuzzTyped(f *testing.F) {
	f.Add("ab\x7fé\x08\x15web/3\r")
	f.Add("2026-03-01")
	clock, err := sacct.NewClock(time.UTC, "")
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if typed, _ := readTyped(strings.NewReader(text), func(string) bool { return true }); strings.ContainsAny(typed, "\x03\x04\x08\x15\x7f\r") {
			t.Errorf("an editing key is left in %q", typed)
		}
		if strings.ContainsFunc(line(text), unicode.IsControl) {
			t.Errorf("a control character is left in %q", line(text))
		}
		if _, index, err := instanceArgs(group("g", ""), []string{text}); err == nil && index < -1 {
			t.Errorf("the index %d was accepted", index)
		}
		_, _ = parseAuditSince(text, clock, time.Unix(1e9, 0))
	})
}
