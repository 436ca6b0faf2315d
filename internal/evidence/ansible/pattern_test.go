package ansible

import (
	"strings"
	"testing"
)

func TestRefusedPatterns(t *testing.T) {
	for pattern, want := range map[string]string{
		`a\Z`:            `write \z`,
		`a{,3}`:          `write {0,3}`,
		`[a]{,}`:         `write {0,}`,
		`\u00e9`:         `write \x{00e9}`,
		`[\U0001F600]`:   `write \x{1F600}`,
		`\N{EM DASH}`:    `the character itself`,
		`\é`:             `write é`,
		`[\b]`:           `write \x08`,
		`a++`:            `possessive repeat; in RE2 write +`,
		`a{1,2}+`:        `write {1,2}`,
		`(?>a)`:          `write (?:`,
		`(?#why)a`:       `leave it out`,
		`(?ix) a`:        `the flag x`,
		`(?u)a`:          `the flag u`,
		`a(?!b)`:         `lookahead, which has no RE2 spelling`,
		`(?<=a)b`:        `lookbehind, which has no RE2 spelling`,
		`(a)\1`:          `backreference, which has no RE2 spelling`,
		`(?P<n>a)(?P=n)`: `backreference, which has no RE2 spelling`,
		`(a)?(?(1)b)`:    `conditional, which has no RE2 spelling`,
		`a{1001}`:        `up to 1000`,
		`(a`:             `missing closing ): (a`,
		`*a`:             `missing argument`,
		` `:              `empty`,
	} {
		if _, err := Compile(pattern); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Compile(%q) = %v, want %q in it", pattern, err, want)
		}
	}
}

func TestPatternsThatOnlyResemblePython(t *testing.T) {
	for pattern, message := range map[string]string{
		`a\{,3}`:         "A{,3}",
		`c:\\Z`:          `C:\z`,
		`[]*+(?=]`:       "=",
		`[[:digit:]?+]`:  "7",
		`\++\bx`:         "++x",
		`\(?=`:           "=",
		`\x{41}+\101`:    "aa",
		`\Qa{,3}\E`:      "a{,3}",
		`(?P<n>é)(?s:.)`: "É!",
	} {
		if mustCompile(t, pattern).Index(message) != 0 {
			t.Errorf("%s does not match %q", pattern, message)
		}
	}
}
