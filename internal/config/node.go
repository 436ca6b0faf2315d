package config

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// An entry is one key of a mapping, with its value.
type entry struct{ key, value *yaml.Node }

// renamed returns the entry with another key, on the same line.
func (e entry) renamed(key string) entry {
	return entry{&yaml.Node{Kind: yaml.ScalarNode, Value: key, Line: e.key.Line}, e.value}
}

// entries returns a mapping's own entries, and then those that it merges with
// << and does not override.
func (w *walker) entries(mapping *yaml.Node) []entry {
	var entries []entry
	var merged []*yaml.Node
	lines := make(map[string]int)
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := resolve(pair[0]), resolve(pair[1])
		first, duplicate := lines[w.fold(key.Value)]
		switch {
		case key.Kind != yaml.ScalarNode:
			w.refuse(key, "put quotes around text that begins with { or [", "a key must be text, not %s", describe(key))
			continue
		case duplicate:
			w.refuse(key, "keep one of the two; between documents, put a line of ---", "duplicate key %q, first on line %d", key.Value, first)
			continue
		case key.ShortTag() != "!!merge":
			entries = append(entries, entry{key, value})
		case value.Kind == yaml.SequenceNode:
			merged = value.Content
		default:
			merged = []*yaml.Node{value}
		}
		lines[w.fold(key.Value)] = key.Line
	}

	for _, source := range merged {
		if resolve(source).Kind != yaml.MappingNode {
			w.refuse(source, "merge an anchored mapping, as in: <<: *base", "<< must be given mappings, not %s", describe(resolve(source)))
			continue
		}
		for _, e := range w.entries(resolve(source)) {
			if _, overridden := lines[w.fold(e.key.Value)]; !overridden {
				lines[w.fold(e.key.Value)] = e.key.Line
				entries = append(entries, e)
			}
		}
	}
	return entries
}

// fold returns the form in which keys are compared.
func (w *walker) fold(key string) string {
	if w.lenient {
		return strings.ToLower(key)
	}
	return key
}

// match returns the known key that a written one is.
func (w *walker) match(written *yaml.Node, known []string) (key string, ok bool) {
	for _, key := range known {
		if w.fold(key) == w.fold(written.Value) {
			return key, true
		}
	}
	return "", false
}

// find returns the entry that has a key.
func (w *walker) find(entries []entry, key string) (entry, bool) {
	for _, e := range entries {
		if w.fold(e.key.Value) == w.fold(key) {
			return e, true
		}
	}
	return entry{}, false
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

// describe says what a node holds, to follow "must be ..., not".
func describe(node *yaml.Node) string {
	const longest = 40
	switch {
	case node.Kind == yaml.MappingNode:
		return "a mapping"
	case node.Kind == yaml.SequenceNode:
		return "a list"
	case isNull(node):
		return "null"
	case len(node.Value) > longest:
		return fmt.Sprintf("%.*q...", longest, node.Value)
	}
	return fmt.Sprintf("%q", node.Value)
}
