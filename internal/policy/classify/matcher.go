package classify

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A matcher is the test that a rule makes.
type matcher struct {
	key     string // as "onExitCodes"
	terms   string // as "In [1, 2]"
	matches func(*reading) bool
}

// matcher compiles the rule's one matcher. Where it has several, each is
// checked all the same, so that every problem shows at once.
func (r Rule) matcher(s scope) matcher {
	var m matcher
	var all, used []string
	for _, kind := range []struct {
		key     string
		used    bool
		compile func(scope) matcher
	}{
		{"onConditions", len(r.OnConditions) > 0, r.conditions},
		{"onExitCodes", r.OnExitCodes != nil, r.exitCodes},
		{"onSignals", len(r.OnSignals) > 0, r.signals},
		{"onTerminationMessage", r.OnTerminationMessage != nil, r.terminationMessage},
		{"onOutput", r.OnOutput != nil, r.output},
		{"onPodError", r.OnPodError != nil, r.podError},
		{"onPodEvents", r.OnPodEvents != nil, r.podEvents},
	} {
		all = append(all, kind.key)
		if kind.used {
			used = append(used, kind.key)
			m = kind.compile(s.at(kind.key))
			m.key = kind.key
		}
	}
	switch {
	case len(used) == 0:
		s.refuse("add a matcher; an empty list counts as none", "it needs one of %s", strings.Join(all, ", "))
	case len(used) > 1:
		s.refuse("give each matcher a rule of its own", "it must have exactly one matcher, but has %s", strings.Join(used, " and "))
	}
	return m
}

// onContainers matches when any failed container that the rule looks at passes the test.
func (r Rule) onContainers(terms string, test func(*reading, fleet.Container) bool) matcher {
	if r.ContainerName != "" {
		terms += fmt.Sprintf(" in container %q", r.ContainerName)
	}
	return matcher{terms: terms, matches: func(e *reading) bool {
		return slices.ContainsFunc(e.Containers, func(c fleet.Container) bool {
			return c.Failed() && (r.ContainerName == "" || r.ContainerName == c.Name) && test(e, c)
		})
	}}
}

var conditions = []string{fleet.ReasonOOMKilled, fleet.ReasonEvicted, fleet.ReasonDeadlineExceeded, fleet.ReasonNodeOutOfMemory}

func (r Rule) conditions(s scope) matcher {
	var oom bool         // the only condition of a container
	var reasons []string // those of the run as a whole
	for i, condition := range r.OnConditions {
		switch {
		case condition == fleet.ReasonOOMKilled:
			oom = true
		case slices.Contains(conditions, condition):
			reasons = append(reasons, condition)
		default:
			s.item(i).refuse("write one of those, with its capitals, or use another matcher",
				"unknown condition %q, valid values: %s", condition, strings.Join(conditions, ", "))
		}
	}
	m := matcher{terms: list(r.OnConditions)}
	killed := r.onContainers(m.terms, func(_ *reading, c fleet.Container) bool { return c.Reason == fleet.ReasonOOMKilled })
	if oom {
		m.terms = killed.terms
	}
	m.matches = func(e *reading) bool { return slices.Contains(reasons, e.Reason) || oom && killed.matches(e) }
	return m
}

func (r Rule) exitCodes(s scope) matcher {
	operator, values := r.OnExitCodes.Operator, r.OnExitCodes.Values
	if operator != "In" && operator != "NotIn" {
		s.at("operator").refuse("In matches the listed exit codes, and NotIn all others",
			"onExitCodes operator must be In or NotIn, not %q", operator)
	}
	if len(values) == 0 {
		s.at("values").refuse("list them, as in: values: [1, 2]", "onExitCodes needs at least one exit code")
	}
	return r.onContainers(operator+" "+list(values), func(_ *reading, c fleet.Container) bool {
		return slices.Contains(values, c.ExitCode) == (operator == "In")
	})
}

func (r Rule) signals(s scope) matcher {
	var names []string
	var codes []int
	for i, written := range r.OnSignals {
		name, code, ok := lookUpSignal(written)
		if !ok {
			s.item(i).refuse("give its name, as SIGSEGV or SEGV; `kill -l` lists them", "unknown signal %q", written)
		}
		names, codes = append(names, name), append(codes, code)
	}
	return r.onContainers(list(names), func(_ *reading, c fleet.Container) bool {
		return slices.Contains(names, c.Signal) || slices.Contains(codes, c.ExitCode)
	})
}

func (r Rule) terminationMessage(s scope) matcher {
	re := s.at("pattern").compile("onTerminationMessage pattern", r.OnTerminationMessage.Pattern)
	return r.onContainers(quote(r.OnTerminationMessage.Pattern), func(e *reading, c fleet.Container) bool { return e.finds(re, c.Message) })
}

func (r Rule) output(s scope) matcher {
	re := s.at("pattern").compile("onOutput pattern", r.OnOutput.Pattern)
	return matcher{terms: quote(r.OnOutput.Pattern), matches: func(e *reading) bool {
		return e.finds(re, e.output)
	}}
}

func (r Rule) podError(s scope) matcher {
	re := s.at("pattern").compile("onPodError pattern", r.OnPodError.Pattern)
	return matcher{terms: quote(r.OnPodError.Pattern), matches: func(e *reading) bool {
		return e.finds(re, e.errorMessage)
	}}
}

func (r Rule) podEvents(s scope) matcher {
	want := *r.OnPodEvents
	if want.Type != "Normal" && want.Type != "Warning" {
		s.at("type").refuse("most failures are recorded with type: Warning", "onPodEvents type must be Normal or Warning, not %q", want.Type)
	}
	re := s.at("regexp").compile("onPodEvents regexp", want.Regexp)
	terms := strings.TrimSpace(want.Type+" "+want.Reason) + " " + quote(want.Regexp)
	return matcher{terms: terms, matches: func(e *reading) bool {
		return slices.ContainsFunc(e.Events, func(event fleet.PodEvent) bool {
			return event.Type == want.Type && (want.Reason == "" || event.Reason == want.Reason) && e.finds(re, event.Message)
		})
	}}
}

func (s scope) compile(what, written string) *pattern {
	re, err := regexp.Compile(written)
	if err != nil {
		why := err.Error()
		if bad, ok := errors.AsType[*syntax.Error](err); ok {
			why = bad.Code.String()
		}
		s.refuse(`patterns are RE2, which has no look-around or back-references; put \ before a literal ( [ * + or ?`,
			"%s %s is not a valid regular expression: %s", what, quote(written), why)
		return nil
	}
	return s.sieve.add(re)
}

// quote leaves a pattern's backslashes as they were written, which %q would not.
func quote(pattern string) string { return "'" + pattern + "'" }

func list[T any](values []T) string {
	words := make([]string, len(values))
	for i, v := range values {
		words[i] = fmt.Sprint(v)
	}
	return "[" + strings.Join(words, ", ") + "]"
}
