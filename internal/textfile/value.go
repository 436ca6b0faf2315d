package textfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"go.yaml.in/yaml/v4"

	"github.com/ostler-fleet/ostler/internal/lazy"
)

// A Value is well-formed YAML or JSON that has not been given a meaning yet: a
// document, or a part of one that Decode has put off.
//
// JSON is kept as text, since a large cluster's would not fit in memory as a tree.
type Value struct {
	node *yaml.Node
	json []byte
	line int // on which the JSON begins
}

var startsAsJSON = lazy.Regexp(`^[\s\[]*\{\s*["}]`)

// Parse returns the documents of a file, without the empty ones. Its error is a Mistake.
func Parse(name string, data []byte) ([]Value, error) {
	text, err := Text(name, data)
	if err != nil {
		return nil, err
	}
	if !startsAsJSON().Match(text) {
		return parseYAML(name, text)
	}
	// A YAML parser knows neither all of JSON's escapes nor values that follow one another.
	documents, cutShort, err := parseJSON(name, text)
	if err != nil && !cutShort {
		if documents, notYAML := parseYAML(name, text); notYAML == nil {
			return documents, nil
		}
	}
	return documents, err
}

// Tree returns the value as YAML nodes, with their lines. Following its aliases is safe.
func (v Value) Tree() *yaml.Node {
	if v.node != nil {
		return v.node
	}
	return jsonTree(v.json, v.line)
}

// IsList reports whether the value is a list.
func (v Value) IsList() bool {
	if v.node != nil {
		return v.node.Kind == yaml.SequenceNode
	}
	return bytes.HasPrefix(v.json, []byte("["))
}

// Decode fills target, whose fields need both json and yaml tags, and ignores
// keys that it lacks. It suits other programs' output; people's files deserve
// a strict walk of the Tree.
func (v Value) Decode(target any) error {
	switch {
	case v.node != nil:
		err := v.node.Load(target, yaml.WithUniqueKeys(false))
		if bad, ok := errors.AsType[*yaml.LoadError](err); ok {
			return fmt.Errorf("the value on line %d has the wrong type", bad.Mark.Line)
		}
		return err
	case v.json != nil:
		err := json.Unmarshal(v.json, target)
		if bad, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return fmt.Errorf("%s has the wrong type", cmp.Or(bad.Field, "the value"))
		}
		return err
	}
	return nil
}

// UnmarshalJSON puts off decoding.
func (v *Value) UnmarshalJSON(text []byte) error {
	*v = Value{json: bytes.Clone(text), line: 1}
	return nil
}

// UnmarshalYAML puts off decoding.
func (v *Value) UnmarshalYAML(node *yaml.Node) error {
	*v = Value{node: node}
	return nil
}
