package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/internal/config"
	"github.com/ostler-fleet/ostler/internal/evidence/ansible"
	"github.com/ostler-fleet/ostler/internal/evidence/pod"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

const maxFailureLogSize = 16 * fleet.MiB

// explainLogs says which hosts a class's patterns would mark down.
func (a *app) explainLogs(lab config.Lab, class string, paths []string) error {
	patterns := lab.Patterns[class]
	explanations := []explanation{}
	failed, down := make(map[string]bool), make(map[string]bool)
	for _, path := range paths {
		name, log, err := a.readFile(path, maxFailureLogSize)
		if err != nil {
			return err
		}
		parsed := ansible.Read(log)
		failures, damage := parsed.Failures(), parsed.Damage
		if damage != nil && new(pod.Listing).Read(name, log) == nil {
			return fleet.Refuse(fleet.Invalid, "%s is kubectl's output, not an Ansible failure log", name).Try("leave out --resource-class")
		}
		if damage != nil && len(failures) == 0 {
			return fleet.Refuse(fleet.Invalid, "%s is damaged, or is not an Ansible failure log: %v", name, damage).
				Try("give the file that ANSIBLE_FAILURE_LOG named, which a job archives as ansible_failures.yaml")
		} else if damage != nil {
			a.notef("%s is damaged, and what could be read of it counts: %v", name, damage)
		}
		for _, f := range failures {
			failed[f.Host] = true
		}
		for _, m := range parsed.Match(patterns) {
			if !down[m.Host] {
				down[m.Host] = true
				explanations = append(explanations, explainMatch(m, config.PatternRule(class, patterns.Index(m.Message))))
			}
		}
	}
	if len(patterns) == 0 {
		a.notef("the resource class %q has no patterns, so nothing marks its nodes down; %s", class, patternAdvice(lab))
	}
	return a.print(explanations, func(w io.Writer) {
		for _, e := range explanations {
			e.write(w)
		}
		fmt.Fprintf(w, "%s failed: %d would be marked down\n", count(len(failed), "host"), len(down))
	})
}

func explainMatch(m ansible.Failure, rule string) explanation {
	return explanation{
		Name: m.Host, Message: m.Message, Reason: "ansible failure: " + m.Message, Rule: rule,
		Category: "node", Subcategory: "ansible", Action: fleet.Retain, Blame: fleet.BlameNode,
		Hint: "Repair the node, then put it back in service with: ostler node up NODE",
	}
}

func patternAdvice(lab config.Lab) string {
	if len(lab.Patterns) == 0 {
		return "give --config a site file that has disable_targets.ansible_failure_patterns"
	}
	return "the classes with patterns are " + strings.Join(slices.Sorted(maps.Keys(lab.Patterns)), ", ")
}
