package docs

import (
	"errors"
	"strings"
	"testing"
)

// TestMistakesAreFound keeps the other tests honest: each of these pages must fail one of their checks.
func TestMistakesAreFound(t *testing.T) {
	script := func(text string) string { return "```sh\n" + text + "\n```\n" }
	for text, want := range map[string]string{
		script("ostler node lsit"):                               `has no command "lsit"`,
		script("x=$(ostler job list --stat failed)"):             "unknown flag: --stat",
		script("sudo -u ostler env A=b ostler node show"):        "an argument is missing",
		script("ostler up --nodes"):                              "needs an argument",
		script("ostler up --nodes many"):                         "invalid argument",
		script("ostler up &"):                                    "another terminal",
		script("echo 'unfinished"):                               "closing quote",
		script("apt install ostler"):                             "do not start apt",
		script("ostler env > /etc/profile.d/ostler.sh"):          "outside the throwaway site",
		script("export OSTLER_URL=https://fleet.example"):        "outside the throwaway site",
		"`ostler node power node1 off`":                          `"node1" is not one of`,
		"`job list|shwo`":                                        `has no command "shwo"`,
		"`ostler job show A B`":                                  "unexpected argument",
		"```shell\nostler status\n```":                           "no test reads",
		"```\nostler status\n```":                                "no test reads",
		"    ostler status":                                      "put it in a fence",
		"```console\nostler status\n```":                         "must begin with $",
		"<!-- not run: -->\n" + script("true"):                   "needs a value",
		"<!-- skip: slow -->\n" + script("true"):                 "there is no mark",
		"<!-- not run: slow -->\n\nText.\n" + script("true"):     "not directly above",
		"<!-- on: desk -->\n" + script("true"):                   "only " + setUpPage,
		"[a](nowhere.md)":                                        "there is no docs/nowhere.md",
		"[a](jobs.md#nowhere)":                                   "has no heading",
		"## The keeper's scope\n[a](#the-keepers-scope) [b](#b)": "has no heading #b",
	} {
		p, err := parsePage("docs/draft.md", []byte(text))
		for _, b := range p.blocks {
			for _, c := range b.commands {
				err = errors.Join(err, checkCommand(c), confined(c))
			}
		}
		for _, span := range p.spans {
			_, failure := checkSpan(span.text)
			err = errors.Join(err, failure)
		}
		for _, link := range p.links {
			err = errors.Join(err, follow(t, p, link.text))
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestResembles(t *testing.T) {
	const output = "LEASE     STATE   NODES\n0a1b2c3d  active  node3\n12/20 tasks done\nsquare 49\n"
	for line, want := range map[string]bool{
		"4e566760 active ...":  true,
		"4e566760 waiting ...": false,
		"... active node2":     false,
		"20/20 tasks done":     true,
		"cube 49":              false,
	} {
		if got := resembles(output, line); got != want {
			t.Errorf("resembles(%q) = %v", line, got)
		}
	}
}
