package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"go.yaml.in/yaml/v4"
)

// A format is a value of the --output flag.
type format string

const (
	formatTable format = "table"
	formatJSON  format = "json"
	formatYAML  format = "yaml"
)

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "format" }

func (f *format) Set(s string) error {
	switch format(s) {
	case formatTable, formatJSON, formatYAML:
		*f = format(s)
		return nil
	}
	return errors.New("it must be table, json or yaml")
}

// print writes a command's result: value for programs, or what forPeople writes.
func (a *app) print(value any, forPeople func(w io.Writer)) error {
	if a.captor != nil && a.format != formatTable {
		return a.printRecord(value)
	}
	out := pageFor(a.stdout)
	var err error
	switch a.format {
	case formatJSON:
		err = writeJSON(out, value, "  ")
	case formatYAML:
		err = writeYAML(out, value)
	default:
		forPeople(out)
	}
	if err != nil {
		return err
	}
	_, err = a.stdout.Write(out.Bytes())
	return err
}

func writeJSON(w io.Writer, value any, indent string) error {
	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", indent)
	return enc.Encode(value)
}

// writeYAML goes by way of JSON, so that both formats have the same fields in the same order.
func writeYAML(w io.Writer, value any) error {
	var text bytes.Buffer
	if err := writeJSON(&text, value, ""); err != nil {
		return err
	}
	dec := json.NewDecoder(&text)
	dec.UseNumber()
	node, err := yamlNode(dec)
	if err != nil {
		return err
	}
	enc := yaml.NewEncoder(w)
	enc.SetIndent(2)
	return errors.Join(enc.Encode(node), enc.Close())
}

// yamlNode converts the decoder's next JSON value.
func yamlNode(dec *json.Decoder) (*yaml.Node, error) {
	token, err := dec.Token()
	if err != nil {
		return nil, err
	}
	node := &yaml.Node{}
	switch token := token.(type) {
	case json.Delim:
		node.Kind = yaml.SequenceNode
		if token == '{' {
			node.Kind = yaml.MappingNode
		}
		for dec.More() {
			child, err := yamlNode(dec)
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, child)
		}
		_, err = dec.Token()
	case json.Number:
		node.Kind, node.Value = yaml.ScalarNode, token.String()
	default:
		err = node.Encode(token)
	}
	return node, err
}

// printRecord writes one of a stream of results: a line of JSON, or a document of YAML.
func (a *app) printRecord(value any) error {
	if a.format == formatJSON {
		return writeJSON(a.stdout, value, "")
	}
	out := bytes.NewBufferString("---\n") // in one write, since several streams may share the output
	if err := writeYAML(out, value); err != nil {
		return err
	}
	_, err := out.WriteTo(a.stdout)
	return err
}
