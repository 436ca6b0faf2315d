package config

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ostler-fleet/ostler/internal/evidence/ansible"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// Lab says how whole nodes are reimaged, kept and marked down.
type Lab struct {
	Patterns        map[string]ansible.Patterns // by resource class
	PatternLimit    int                         // the most nodes of a class that patterns may hold; 0 is no limit
	Reimage         map[string]Reimage          // by resource class
	ReimageFailures int                         // in a row, that mark a node down
	ReimageAttempts int                         // how often a job goes back to the queue
	Keep            time.Duration               // how long unlock_on_failure: false keeps nodes
	MaxArchive      fleet.Bytes
	PowerTimeout    time.Duration
}

// Reimage says how the nodes of one class are reimaged.
type Reimage struct {
	Command  []string
	Timeout  time.Duration
	Parallel int // how many run at once
}

// disableTargets is the section that a teuthology site file has too, so it keeps that spelling.
type disableTargets struct {
	Patterns map[string][]string `json:"ansible_failure_patterns"`
	Limit    int                 `json:"limit"`
}

type labSection struct {
	Reimage map[string]struct {
		Command  []string      `json:"command"`
		Timeout  time.Duration `json:"timeout"`
		Parallel int           `json:"parallel"`
	} `json:"reimage"`
	ReimageFailures int           `json:"reimageFailures"`
	ReimageAttempts int           `json:"reimageAttempts"`
	Keep            time.Duration `json:"keep"`
	MaxArchive      fleet.Bytes   `json:"maxArchive"`
	PowerTimeout    time.Duration `json:"powerTimeout"`
}

// The default text has no class in which to state these.
const (
	defaultReimageTimeout  = 30 * time.Minute
	defaultReimageParallel = 10
)

const failurePatterns = "ansible_failure_patterns"

// PatternRule names the place in the site file of one of a class's patterns.
func PatternRule(class string, index int) string { return string(patternsOf(class).item(index)) }

func patternsOf(class string) field { return field("disable_targets").key(failurePatterns).key(class) }

func (file *siteFile) checkLab(w *walker) Lab {
	l := file.Lab
	within(w, "disable_targets.limit", file.DisableTargets.Limit, 0, 1_000_000)
	within(w, "lab.reimageFailures", l.ReimageFailures, 1, 1000)
	within(w, "lab.reimageAttempts", l.ReimageAttempts, 0, 1000)
	within(w, "lab.keep", l.Keep, 10*time.Millisecond, 365*day)
	within(w, "lab.maxArchive", l.MaxArchive, fleet.KiB, 64*fleet.MiB)
	within(w, "lab.powerTimeout", l.PowerTimeout, 10*time.Millisecond, day)
	return Lab{
		Patterns: file.DisableTargets.compile(w), PatternLimit: file.DisableTargets.Limit,
		Reimage: l.checkReimage(w), ReimageFailures: l.ReimageFailures, ReimageAttempts: l.ReimageAttempts,
		Keep: l.Keep, MaxArchive: l.MaxArchive, PowerTimeout: l.PowerTimeout,
	}
}

func (d disableTargets) compile(w *walker) map[string]ansible.Patterns {
	compiled := make(map[string]ansible.Patterns)
	for class, patterns := range d.Patterns {
		checkClassKey(w, patternsOf(class), class)
		for i, pattern := range patterns {
			f := patternsOf(class).item(i)
			p, err := ansible.Compile(pattern)
			if err != nil {
				// The class is not named, so that a list which several share is reported once.
				w.problem(f, fmt.Sprintf("the pattern '%.80s' cannot be used: %v", pattern, err),
					"patterns are RE2 regular expressions in single quotes; see https://github.com/google/re2/wiki/Syntax")
			}
			compiled[class] = append(compiled[class], p...)
		}
	}
	return compiled
}

func (l labSection) checkReimage(w *walker) map[string]Reimage {
	reimage := make(map[string]Reimage)
	for class, r := range l.Reimage {
		f := field("lab.reimage").key(class)
		checkClassKey(w, f, class)
		switch command := f.key("command"); {
		case len(r.Command) == 0 || r.Command[0] == "":
			w.problem(command, fmt.Sprintf("%s names no program", command), "give one, as in [/usr/local/bin/reimage], or leave the class out")
		case strings.ContainsRune(strings.Join(r.Command, ""), 0):
			w.problem(command, fmt.Sprintf("%s holds a NUL character, which no program can be given", command), "remove it")
		}
		if _, written := w.places[f.key("timeout")]; !written {
			r.Timeout = defaultReimageTimeout
		}
		if _, written := w.places[f.key("parallel")]; !written {
			r.Parallel = defaultReimageParallel
		}
		within(w, f.key("timeout"), r.Timeout, 10*time.Millisecond, day)
		within(w, f.key("parallel"), r.Parallel, 1, 100_000)
		reimage[class] = Reimage(r)
	}
	return reimage
}

func checkClassKey(w *walker, f field, class string) {
	if n := utf8.RuneCountInString(class); n == 0 || n > fleet.MaxResourceClass {
		w.problem(f, fmt.Sprintf("%.80q cannot be a resource class", class), fmt.Sprintf("a class has from 1 to %d characters", fleet.MaxResourceClass))
	}
}
