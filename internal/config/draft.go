package config

import (
	"reflect"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/classify"
)

// A Draft is rules that are to be tried before they are put in force.
type Draft struct {
	Rules *classify.Classifier
	Whole bool // they are a site file's, and replace those in force
}

// ParseDraft reads some categories, as they stand in a site file's list, or else a whole site file.
func ParseDraft(name string, data []byte) (Draft, error) {
	documents, err := parse(name, data)
	if err != nil {
		return Draft{}, err
	} else if len(documents) == 0 {
		return Draft{}, fleet.Refuse(fleet.Invalid, "%s has no rules", name).Try("give a list of categories, as ostler rules suggest prints, or a site file")
	}
	w, list := newWalker(name), &yaml.Node{Kind: yaml.SequenceNode, Tag: "!!seq"}
	for _, document := range documents {
		node := document.Tree()
		if node.Kind == yaml.MappingNode {
			entries := newWalker(name).entries(node)
			if categories, found := w.find(entries, "categories"); found {
				node = categories.value
			} else if !slices.ContainsFunc(entries, func(e entry) bool { return e.key.Value == "name" || e.key.Value == "rules" }) {
				site, err := ParseSite(name, data)
				if err != nil {
					return Draft{}, err
				}
				return Draft{Rules: site.Classifier, Whole: true}, nil
			}
		}
		if node.Kind == yaml.SequenceNode {
			list.Content = append(list.Content, node.Content...)
		} else {
			list.Content = append(list.Content, node)
		}
	}
	var section classify.Config
	w.lenient = true
	w.value(list, "categories", reflect.ValueOf(&section.Categories).Elem())
	rules, problems := classify.New(section)
	for _, p := range problems {
		w.problem(field(p.Field), p.Cause, p.Remedy)
	}
	return Draft{Rules: rules}, w.mistakes.Err()
}
