package config

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/ostler-fleet/ostler/internal/lazy"
	"github.com/ostler-fleet/ostler/internal/policy/match"
	"github.com/ostler-fleet/ostler/internal/textfile"
)

// respell turns the ways in which Ironic and Nova write a node or a flavor
// into the one that the API has. Aliases share nodes, so it changes none.
func (w *walker) respell(kind string, entries []entry) []entry {
	if kind != "Node" && kind != "Flavor" {
		return entries
	}
	var respelt, capabilities []entry
	for _, e := range entries {
		switch key := e.key.Value; {
		case isNull(e.value):
		case key == "capabilities":
			capabilities = append(capabilities, w.pairs(e)...)
			continue
		case key == "traits", key == "forbidden_traits":
			e.value = asList(e.value)
		case key == "resources", key == "extra_specs":
			e.value = mappingOf(e.value.Line, w.flatten("", e))
		case key == "properties" && kind == "Node" && e.value.Kind == yaml.MappingNode:
			properties := w.entries(e.value)
			if inner, found := w.find(properties, "capabilities"); found {
				capabilities = append(capabilities, w.pairs(inner)...)
			}
			e.value = mappingOf(e.value.Line, slices.DeleteFunc(properties, func(p entry) bool { return p.key.Value == "capabilities" || isNull(p.value) }))
		case key == "power" && kind == "Node":
			e.value = w.power(e.value)
		}
		respelt = append(respelt, e)
	}
	if len(capabilities) == 0 {
		return respelt
	}
	for i, c := range capabilities {
		if capabilities[i].value = asText(c.value); kind == "Node" {
			capabilities[i].value = asList(c.value)
		}
	}
	line := capabilities[0].key.Line
	return append(respelt, entry{textAt(line, "capabilities"), mappingOf(line, capabilities)})
}

// pairs reads names and their values from a mapping, from "k:v,k:v", or from a list of either.
func (w *walker) pairs(e entry) (all []entry) {
	switch node := e.value; {
	case isNull(node):
	case node.Kind == yaml.SequenceNode:
		for _, item := range node.Content {
			all = append(all, w.pairs(entry{e.key, resolve(item)})...)
		}
	case node.Kind == yaml.MappingNode:
		for _, inner := range w.entries(node) {
			// With no space after the colon, YAML reads {k:v} as one key.
			if isNull(inner.value) && strings.ContainsAny(inner.key.Value, ":=") {
				all = append(all, w.pairs(entry{e.key, inner.key})...)
			} else {
				all = append(all, inner)
			}
		}
	case e.key.Value == "extra_specs" && strings.Contains(node.Value, "="):
		// As the openstack command prints them: a:b='c', d:e='f'.
		for _, m := range novaProperty().FindAllStringSubmatch(node.Value, -1) {
			all = append(all, entry{textAt(node.Line, m[1]), textAt(node.Line, m[2]+m[3])})
		}
	default:
		parsed, ok := match.ParseCapabilities(node.Value)
		if !ok {
			w.wrongType(node, field(e.key.Value), "names with values", "write it as in: "+e.key.Value+": {NAME: value}")
		}
		for _, c := range parsed {
			all = append(all, entry{textAt(node.Line, c.Name), textAt(node.Line, strings.Join(c.Values, ","))})
		}
	}
	return all
}

var novaProperty = lazy.Regexp(`([^\s,=][^,=]*)(?:='([^']*)'|=?([^,]*))`)

// flatten gives nested keys Nova's form, in which a colon joins them.
func (w *walker) flatten(prefix string, e entry) (all []entry) {
	for _, inner := range w.pairs(e) {
		if key := prefix + inner.key.Value; inner.value.Kind == yaml.MappingNode || key == "capabilities" {
			all = append(all, w.flatten(key+":", inner)...)
		} else {
			all = append(all, entry{textAt(inner.key.Line, key), asText(inner.value)})
		}
	}
	return all
}

const quotePassword = "put single quotes around the password"

// power refuses, without quoting it, what may be a password that YAML has misread.
func (w *walker) power(node *yaml.Node) *yaml.Node {
	known := []string{"address", "user", "password", "cipher_suite", "command"}
	if node.Kind != yaml.MappingNode {
		w.refuse(node, "its keys are "+strings.Join(known, ", "), "power must be a mapping")
		return mappingOf(node.Line, nil)
	}
	return mappingOf(node.Line, slices.DeleteFunc(w.entries(node), func(e entry) bool {
		if e.key.Value == "password" && (e.value.Style&yaml.TaggedStyle != 0 || e.value.Anchor != "" && isNull(e.value)) {
			w.refuse(e.key, quotePassword, "YAML does not read the password as text")
			return true
		}
		if isNull(e.value) && !slices.Contains(known, e.key.Value) {
			w.refuse(e.key, "put a space after each colon, and single quotes around the password", "power has an unknown key with no value")
			return true
		}
		return false
	}))
}

var passwordKey = lazy.Regexp(`password["']?\s*:`)

// discreet keeps a syntax error from quoting a password, as one that begins with * would be.
func discreet(m Mistake, data []byte) Mistake {
	text, _ := textfile.Text(m.File, data)
	if lines := strings.Split(string(text), "\n"); m.Line > 0 && m.Line <= len(lines) && passwordKey().MatchString(lines[m.Line-1]) {
		m.Cause, m.Remedy = "this line, which has a password, is not well-formed", "check its indentation and brackets, and "+quotePassword
	}
	return m
}

func textAt(line int, text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text, Line: line}
}

func mappingOf(line int, entries []entry) *yaml.Node {
	mapping := &yaml.Node{Kind: yaml.MappingNode, Line: line}
	for _, e := range entries {
		mapping.Content = append(mapping.Content, e.key, e.value)
	}
	return mapping
}

// asList reads "a,b" as a list.
func asList(node *yaml.Node) *yaml.Node {
	if node.Kind != yaml.ScalarNode || isNull(node) {
		return node
	}
	list := &yaml.Node{Kind: yaml.SequenceNode, Line: node.Line}
	for item := range strings.SplitSeq(node.Value, ",") {
		if item = strings.TrimSpace(item); item != "" {
			list.Content = append(list.Content, textAt(node.Line, item))
		}
	}
	return list
}

// asText writes a list of values as "a,b".
func asText(node *yaml.Node) *yaml.Node {
	if node.Kind != yaml.SequenceNode {
		return node
	}
	var items []string
	for _, item := range node.Content {
		if resolve(item).Kind != yaml.ScalarNode {
			return node
		}
		items = append(items, resolve(item).Value)
	}
	return textAt(node.Line, strings.Join(items, ","))
}
