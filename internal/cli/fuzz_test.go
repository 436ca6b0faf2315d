package cli

import (
	"bytes"
	"encoding/json"
	"io"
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

func FuzzListing(f *testing.F) {
	for _, seed := range []string{
		`[{"name": "a.example.test", "up": false, "description": "d", "machine_type": "t", "is_vm": false, "locked": true, "locked_by": "a@b", "locked_since": "2026-03-01 09:00:00.1"}]`,
		`[{"UUID": "1be26c0b-03f2-4d2e-ae87-c02d7f33c123", "Name": "n", "Driver": "ipmi", "Provisioning State": "active", "Maintenance": true, "Protected": "", "Traits": ["CUSTOM_A"],
		"Instance UUID": "2be26c0b-03f2-4d2e-ae87-c02d7f33c123", "Properties": {"cpus": 4, "capabilities": "a:b"}, "Driver Info": {"ipmi_address": "b", "ipmi_port": 623}, "Extra": {}}]`,
	} {
		if sheet, err := readListing("f", []byte(seed)); err != nil || len(sheet.Nodes) != 1 || len(sheet.Mistakes) > 0 {
			f.Fatalf("the seed is read as %+v: %v", sheet, err)
		}
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		a := &app{stdin: strings.NewReader(text), stderr: io.Discard}
		if _, sheet, err := a.readSheet("-"); err == nil {
			if _, err := json.Marshal(sheet.Nodes); err != nil || len(sheet.Lines) != len(sheet.Nodes) {
				t.Errorf("%d nodes on %d lines: %v", len(sheet.Nodes), len(sheet.Lines), err)
			}
		}
	})
}
