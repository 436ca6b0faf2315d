package config

import (
	"encoding/json"
	"reflect"

	"go.yaml.in/yaml/v4"
)

// opaqueType is that of a field in another program's form, which is passed on as JSON.
var opaqueType = reflect.TypeFor[json.RawMessage]()

// opaque returns a node as JSON.
func (w *walker) opaque(node *yaml.Node, f field) json.RawMessage {
	node = resolve(node)
	w.places[f] = place{line: node.Line}
	switch tag := node.ShortTag(); {
	case node.Kind == yaml.MappingNode:
		fields := make(map[string]json.RawMessage)
		for _, e := range w.entries(node) {
			fields[e.key.Value] = w.opaque(e.value, f.key(e.key.Value))
		}
		return asJSON(fields)
	case node.Kind == yaml.SequenceNode:
		items := make([]json.RawMessage, len(node.Content))
		for i, item := range node.Content {
			items[i] = w.opaque(item, f.item(i))
		}
		return asJSON(items)
	case isNull(node):
		return json.RawMessage("null")
	case tag == "!!bool":
		return loaded[bool](node)
	case tag == "!!int":
		return loaded[int64](node)
	case tag == "!!float" && json.Valid([]byte(node.Value)):
		return json.RawMessage(node.Value)
	}
	return asJSON(node.Value)
}

// loaded returns a scalar as a T, or else as the text that it is.
func loaded[T bool | int64](node *yaml.Node) json.RawMessage {
	var value T
	if node.Load(&value) != nil {
		return asJSON(node.Value)
	}
	return asJSON(value)
}

func asJSON[T any](value T) json.RawMessage {
	text, _ := json.Marshal(value) // none of these types can fail
	return text
}
