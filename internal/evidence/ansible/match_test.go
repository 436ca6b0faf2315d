package ansible

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func mustCompile(t testing.TB, pattern string) Patterns {
	t.Helper()
	p, err := Compile(pattern)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestMatch(t *testing.T) {
	const a, z = "a:\n  msg: disk 1\n\n", "z:\n  msg: disk 9\n\n"
	tests := []struct{ name, log, want, damage string }{
		{"empty", "", "", ""},
		{"its own msg beside results", "a: {msg: disk 1, results: [{msg: fine}]}\nb: {msg: disk 2, results: []}", "a=disk 1 b=disk 2", ""},
		{"the first item that matches", "a: {msg: failed, results: [x, {}, {msg: disk 1}, {msg: disk 2}]}", "a=disk 1", ""},
		{"results of another shape", "a: {msg: disk 1, results: text}\nb: {results: {msg: disk 2}}", "a=disk 1", ""},
		{"only msg, and not nested", "a: {stdout: disk 1, results: [{results: [{msg: disk 2}]}]}", "", ""},
		{"a repeated host", "z: {msg: fine}\n" + a + z + "a: {msg: disk 2}", "a=disk 1 z=disk 9", ""},
		{"a list", "a: {msg: [DISK, 1, ' gone ']}", "a=DISK 1 gone", ""},
		{"white space", `a: {msg: "\n disk\_\x1c\u2003 1\t"}`, "a=disk 1", ""},
		{"an alias", "a: &r {msg: disk 1}\nb: *r", "a=disk 1 b=disk 1", ""},
		{"JSON", `{"a": {"msg": "disk 1"}, "b": {"msg": 5}}`, "a=disk 1", ""},
		{"saved on Windows", "\ufeffa:\r\n  msg: disk 1\r\n", "a=disk 1", ""},

		{"cut inside a message", a + "b:\n  msg: 'disk 2", "a=disk 1", "line 5: this is not valid YAML"},
		{"cut after a message", a + "b:\n  msg: disk 2\n  stdout: 'one" + strings.Repeat("\n    two: three", 9), "a=disk 1 b=disk 2", "not valid YAML"},
		{"cut inside a key", "a:\n  msg: disk 1\n  stdo", "a=disk 1", "line 3"},
		{"cut inside a host", a + "tri", "a=disk 1", "line 4"},
		{"cut after a host", a + "b:", "a=disk 1", `line 4: the record of "b" holds no result`},
		{"cut inside a character", a + "b:\n  msg: disk 2 \xc3", "a=disk 1 b=disk 2", "line 5: this is not UTF-8"},
		{"a bad record in the middle", a + "b:\n  msg: [}\n\n" + z, "a=disk 1 z=disk 9", "line 5"},
		{"an open quote in the middle", a + "b:\n  msg: 'no\n\n" + z, "a=disk 1 z=disk 9", "not valid YAML"},
		{"zeros from a crash", a + "\x00\x00\x00" + z, "a=disk 1 z=disk 9", "line 4: this is not UTF-8"},
		{"several documents", a + "---\n" + z, "a=disk 1 z=disk 9", "line 5: another document"},
		{"unknown tags", "a:\n  msg: !unsafe disk 1\n  x: !!python/object:os.y {}\n" + z, "a=disk 1 z=disk 9", `line 2: unknown tag "!unsafe" (the first of 2 faults)`},
		{"a repeated anchor", "a: {x: &id001 disk 1, msg: *id001}\nb: {x: &id001 disk 2, msg: *id001}", "a=disk 1 b=disk 2", "line 2: the anchor"},
		{"null results", "a: {msg: disk 1, results: null}\n" + z, "a=disk 1 z=disk 9", "are null"},
		{"an alias inside its anchor", "b: &b\n  results: [*b]\n" + z, "z=disk 9", "nested"},
		{"aliases that multiply text", a + "b: {x: &x {msg: " + strings.Repeat("y", 1000) + "}, results: [" + strings.Repeat("*x,", 1000) + "]}", "a=disk 1", "repeat too much"},
		{"a list of records", "- a: {msg: disk 1}", "", "not a mapping"},
		{"more damage than is read", a + strings.Repeat("[\n", maxPieces) + z, "a=disk 1", "faults"},
	}
	p := mustCompile(t, `disk \d`)
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			log := Read([]byte(tt.log))
			matches, damage := log.Match(p), log.Damage
			var got []string
			for _, m := range matches {
				got = append(got, m.Host+"="+m.Message)
			}
			if got := strings.Join(got, " "); got != tt.want {
				t.Errorf("matches = %q, want %q", got, tt.want)
			}
			if (damage == nil) != (tt.damage == "") || !strings.Contains(fmt.Sprint(damage), tt.damage) {
				t.Errorf("damage = %v, want %q", damage, tt.damage)
			}
			if matches := log.Match(nil); matches != nil {
				t.Errorf("no patterns matched %v", matches)
			}
		})
	}
}

func TestFailures(t *testing.T) {
	log := "a: {censored: hidden}\nb: {msg: one}\nb: {msg: two}\nc: {rc: 1}\nc: {results: [{msg: three}]}\nd:\n  msg: 'cut"
	want := []Failure{{"a", ""}, {"b", "one"}, {"c", "three"}, {"d", ""}}
	if diff := cmp.Diff(want, Read([]byte(log)).Failures()); diff != "" {
		t.Errorf("failures (-want +got):\n%s", diff)
	}
}

// BenchmarkHostileLogs times the worst that a job can leave in 1 MiB.
func BenchmarkHostileLogs(b *testing.B) {
	p := mustCompile(b, `Wanted \d+ disks? of .+ but only matched \d+`)
	for name, parts := range map[string][3]string{
		"brackets":       {"a:\n  b: ", "[", ""},
		"deep lines":     {"", "a: " + strings.Repeat("[", 9000) + "\n", ""},
		"small records":  {"", "a:\n b: c\n", "'"},
		"bad records":    {"", "a:\n" + strings.Repeat(" b: c\n", 40) + " d: '\n", ""},
		"one bad record": {"a:\n  b: [\n", "  c: d,\n", ""},
		"aliases":        {"a: &a {msg: " + strings.Repeat("Wanted 1 disk of ", 200) + "}\n", "b: *a\n", ""},
		"many aliases":   {"", "a:\n b: &b [x,x,x,x,x,x,x,x]\n c: &c [*b,*b,*b,*b,*b,*b,*b,*b]\n d: &d [*c,*c,*c,*c,*c,*c,*c,*c]\n e: &e [*d,*d,*d,*d,*d,*d,*d,*d]\n msg: &f [*e,*e,*e,*e,*e,*e,*e,*e]\n", ""},
		"aliased text":   {"", "a:\n b: &b {msg: " + strings.Repeat("Wanted 1 disk of ", 200) + "}\n results: [" + strings.Repeat("*b,", 1000) + "]\n", ""},
	} {
		log := []byte(parts[0] + strings.Repeat(parts[1], 1<<20/len(parts[1])) + parts[2])
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				parsed := Read(log)
				if parsed.Match(p); parsed.Damage == nil {
					b.Fatal("no damage was reported")
				}
			}
		})
	}
}

func FuzzMatch(f *testing.F) {
	f.Add("a:\n  msg: disk 1\n  results:\n  - msg: [x, 1]\n\nb: &b\n  msg: 'cut")
	f.Add("? a\n: !x {results: null}\n---\n- \x00\xff")
	p := mustCompile(f, `.`)
	f.Fuzz(func(t *testing.T, rest string) {
		for _, log := range []string{rest, "first:\n  msg: whole\n\nnext:\n" + rest} {
			parsed := Read([]byte(log))
			matches, damage := parsed.Match(p), parsed.Damage
			seen := make(map[string]bool)
			for _, m := range matches {
				if seen[m.Host] || m.Host == "" || m.Message != strings.Join(strings.Fields(m.Message), " ") {
					t.Errorf("bad match %q", m)
				}
				seen[m.Host] = true
			}
			if log != rest && !seen["first"] {
				t.Errorf("what followed a whole record hid it: %v", damage)
			}
			if damage != nil && len(damage.Error()) > 1000 {
				t.Errorf("the damage is not short: %v", damage)
			}
		}
	})
}
