package config

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

func TestLabSettings(t *testing.T) {
	got := mustSite(t, `
disable_targets: {limit: 3}
lab:
  reimage:
    Gold.v2: {command: [image, -f]}
    smithi: {command: [fog], timeout: 1h, parallel: 2}
  reimageFailures: 3
  reimageAttempts: 0
  keep: 2d
  maxArchive: 1Mi
  powerTimeout: 5s`).Lab
	want := Lab{
		Patterns: got.Patterns, PatternLimit: 3,
		Reimage:         map[string]Reimage{"Gold.v2": {[]string{"image", "-f"}, 30 * time.Minute, 10}, "smithi": {[]string{"fog"}, time.Hour, 2}},
		ReimageFailures: 3, Keep: 2 * day, MaxArchive: fleet.MiB, PowerTimeout: 5 * time.Second,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("lab (-want +got):\n%s", diff)
	}
}

func TestTeuthologySiteFile(t *testing.T) {
	site := mustSite(t, `
lab_domain: example.test
lock_server: http://paddles.example.test/
reimage_timeout: 1800
baseurl_template: http://{host}/{proj}
maas: {timeout: 900}
pulp: {}
tunnel: [{hosts: [a], bastion: {host: b}}]
defaults: {cephadm: {containers: {image: x}}}
shared: &nvme ['safe mode']
disable_targets:
  ansible_failure_patterns:
    trial: &disks
      - 'fan'
      - 'Wanted \d+ disks?'
    Gibba: *disks
    mira: *nvme
    single: 'safe mode'
    retired:
      # - 'fan'
nodes: {gracePeriod: 1m}`)
	got := make(map[string][2]int)
	for class, p := range site.Lab.Patterns {
		got[class] = [2]int{p.Index("WANTED 2 disks"), p.Index("in safe mode")}
	}
	want := map[string][2]int{"trial": {1, -1}, "Gibba": {1, -1}, "mira": {-1, 0}, "single": {-1, 0}}
	if diff := cmp.Diff(want, got); diff != "" || site.GracePeriod != time.Minute {
		t.Errorf("grace period %v, and matches (-want +got):\n%s", site.GracePeriod, diff)
	}
}

func TestLabMistakes(t *testing.T) {
	const theirs, patterns = "lock_server: x\n", "disable_targets:\n  ansible_failure_patterns:\n"
	for name, tt := range map[string]struct {
		text string
		want []string
	}{
		"a shared pattern is one mistake": {patterns + "    a: &p\n    - ok\n    - 'x{,3}'\n    b: *p", []string{`f:5: the pattern 'x{,3}' cannot be used: {,3} is Python's own syntax; in RE2 write {0,3}`}},
		"an empty pattern":                {patterns + "    a: ['']", []string{"f:3: the pattern '' cannot be used: it is empty"}},
		"a colon with no quotes":          {patterns + "    a:\n    - error: disk", []string{"f:4: disable_targets.ansible_failure_patterns.a[0] must be text"}},
		"no class":                        {patterns + "  - disk", []string{"must be a mapping"}},
		"an empty class":                  {patterns + "    '': [a]", []string{`f:3: "" cannot be a resource class`}},
		"near misses":                     {theirs + "disable_target: {ansible_failure_pattern: {}}\nlabs: {}", []string{`did you mean "disable_targets"?`, `did you mean "ansible_failure_patterns"?`, `did you mean "lab"?`}},
		"indented too little":             {"disable_targets:\nansible_failure_patterns: {}\nreimage: {}", []string{"f:2: ansible_failure_patterns is outside disable_targets", "f:3: reimage is outside lab"}},
		"under another key":               {theirs + "mark_down:\n  ansible_failure_patterns: {}", []string{"f:3: ansible_failure_patterns is outside"}},
		"no command":                      {"lab:\n  reimage:\n    a: {parallel: 1}", []string{"f:3: lab.reimage.a.command names no program"}},
		"a line of shell":                 {"lab: {reimage: {a: {command: fog -x}}}", []string{"[fog, -x], or give the text to a shell"}},
		"out of range": {"lab:\n  maxArchive: 65Mi\n  reimageFailures: 0\n  reimage: {a: {command: [x], parallel: 0}}", []string{
			"f:2: lab.maxArchive must be from 1Ki to 64Mi", "f:3: lab.reimageFailures must be from 1", "f:4: lab.reimage.a.parallel must be from 1"}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := ParseSite("f", []byte(tt.text))
			checkMistakes(t, err, tt.want...)
		})
	}
}
