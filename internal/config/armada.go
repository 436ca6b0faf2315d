package config

import (
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/ostler-fleet/ostler/internal/textfile"
)

// wrappers are the keys that enclose Armada's categories, outermost first. An
// Executor resource or its patch begins at the first, Helm values at the
// second, and the executor's own file at the third.
var wrappers = []string{"spec", "applicationConfig", application}

// application has Armada's kubernetes section beside it.
const application = "application"

// scheduling is the section of Armada's scheduler's file that holds its retry settings.
const scheduling = "scheduling"

// sections returns the top-level entries of all a site file's documents, with
// Armada's wrappers taken off.
func (w *walker) sections(documents []textfile.Value) []entry {
	var sections, otherKinds []entry
	for _, document := range documents {
		node := document.Tree()
		if node.Kind != yaml.MappingNode {
			w.refuse(node, seeDefault, "a site file must be a mapping, not %s", describe(node))
			continue
		}
		entries := w.entries(node)
		kind, hasKind := w.find(entries, "kind")
		_, manifest := w.find(entries, "apiVersion")
		wrapped := slices.ContainsFunc(entries, func(e entry) bool {
			_, ok := w.match(e.key, append([]string{scheduling}, wrappers...))
			return ok
		})
		switch {
		case hasKind && kind.value.Value != "Executor" && manifest:
			otherKinds = append(otherKinds, kind)
		case hasKind && kind.value.Value != "Executor":
			w.notSite(kind)
		case wrapped || manifest || w.misspellsWrapper(entries) || isTeuthology(entries):
			known := slices.Concat(keysOf(reflect.TypeFor[siteFile]()), wrappers, []string{scheduling})
			sections = append(sections, w.unwrap(entries, "", known)...)
		default:
			sections = append(sections, entries...)
		}
	}
	// An Executor often shares its file with Armada's other resources.
	if len(otherKinds) > 0 && len(otherKinds) == len(documents) {
		w.notSite(otherKinds[0])
	}
	return sections
}

const seeDefault = "for the shape of a site file, see: ostler config default"

func (w *walker) notSite(kind entry) {
	w.refuse(kind.key, "check a job file with: ostler apply --dry-run -f FILE; "+seeDefault,
		"a document of kind %s is not a site file", describe(kind.value))
}

func (w *walker) misspellsWrapper(entries []entry) bool {
	return slices.ContainsFunc(entries, func(e entry) bool {
		_, near := nearest(e.key.Value, wrappers)
		return near
	})
}

// unwrap returns our sections from among the entries at one level of another
// program's file. Other keys are that program's business, unless ignoring one would
// quietly leave the built-in rules in force in place of the site's.
func (w *walker) unwrap(entries []entry, in field, known []string) []entry {
	var sections []entry
	for _, e := range entries {
		key, ok := w.match(e.key, known)
		if _, near := nearest(e.key.Value, known); !ok && near {
			key, ok = w.unknownKey(e.key, in, known)
		}
		depth := slices.Index(wrappers, key)
		switch {
		case !ok && in == "":
			w.refuseLabStray(e)
			w.refuseStrays(e)
		case !ok:
			w.refuseStrays(e)
		case key == scheduling:
			sections = append(sections, w.retrySection(e))
			sections = append(sections, w.startupRetries(e)...)
		case key == kubernetes:
			ours := w.unwrap(w.inside(e, in.key(key)), in.key(key), keysOf(reflect.TypeFor[kubernetesSection]()))
			sections = append(sections, sectionOf(e, kubernetes, ours))
		case depth < 0:
			sections = append(sections, e.renamed(key))
		default:
			inner := []string{append(slices.Clone(wrappers), errorCategories)[depth+1]}
			if inner[0] == application {
				inner = append(inner, kubernetes)
			}
			sections = append(sections, w.unwrap(w.inside(e, in.key(key)), in.key(key), inner)...)
		}
	}
	return sections
}

// retrySettings gives our names to the keys of Armada's scheduling.retryPolicy.
// Its enabled is left out: ours covers more than policies, and here a policy is
// in force because someone applied it.
var retrySettings = []struct{ theirs, ours string }{{"globalMaxRetries", "maxRetries"}, {"defaultPolicyName", "defaultPolicy"}}

// retrySection returns what Armada's scheduling section says of retries, as our retry section.
func (w *walker) retrySection(section entry) entry {
	ours := &yaml.Node{Kind: yaml.MappingNode}
	for _, policy := range w.unwrap(w.inside(section, scheduling), scheduling, []string{"retryPolicy"}) {
		const in = scheduling + ".retryPolicy"
		for _, s := range retrySettings {
			for _, e := range w.unwrap(w.inside(policy, in), in, []string{s.theirs}) {
				ours.Content = append(ours.Content, e.renamed(s.ours).key, e.value)
			}
		}
	}
	return entry{section.key, ours}.renamed("retry")
}

// startupRetries returns Armada's scheduling.maxRetries, as a kubernetes section of ours.
func (w *walker) startupRetries(section entry) []entry {
	return []entry{sectionOf(section, kubernetes, w.unwrap(w.inside(section, scheduling), scheduling, []string{"maxRetries"}))}
}

// sectionOf makes a section of some entries, on the line of the one that they came from.
func sectionOf(from entry, name string, entries []entry) entry {
	mapping := &yaml.Node{Kind: yaml.MappingNode}
	for _, e := range entries {
		mapping.Content = append(mapping.Content, e.key, e.value)
	}
	return entry{from.key, mapping}.renamed(name)
}

// inside returns the entries of a section, which may be left empty.
func (w *walker) inside(section entry, f field) []entry {
	if section.value.Kind == yaml.MappingNode {
		return w.entries(section.value)
	} else if !isNull(section.value) {
		w.wrongType(section.value, f, "a mapping", "indent its keys below it")
	}
	return nil
}

// refuseStrays looks in an entry that is being ignored for categories that are out of place.
func (w *walker) refuseStrays(e entry) {
	if _, ok := w.match(e.key, []string{"categories", "defaultCategory", "defaultSubcategory"}); ok {
		w.refuse(e.key, "indent it below "+errorCategories, "%s is outside %s, where it would be ignored", e.key.Value, errorCategories)
		return
	}
	w.refuseStraySection(e)
}

func (w *walker) refuseStraySection(e entry) {
	switch {
	case strings.EqualFold(e.key.Value, errorCategories):
		w.refuse(e.key, "put it at the top, or under application, applicationConfig.application or spec.applicationConfig.application",
			"%s is in a place where it would be ignored", errorCategories)
	case strings.EqualFold(e.key.Value, "pendingPodChecks") || strings.EqualFold(e.key.Value, "failedPodChecks"):
		w.refuse(e.key, "put it under kubernetes, which is at the top or beside application", "%s is in a place where it would be ignored", e.key.Value)
	case strings.EqualFold(e.key.Value, failurePatterns):
		w.refuseOutsideTargets(e.key)
	case e.value.Kind == yaml.MappingNode:
		// An alias is not followed: what it stands for is judged where it is written.
		for pair := range slices.Chunk(e.value.Content, 2) {
			w.refuseStraySection(entry{pair[0], pair[1]})
		}
	}
}
