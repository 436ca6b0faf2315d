package textfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v4"
)

// parseJSON splits text into the JSON values that follow one another in it.
func parseJSON(name string, text []byte) (documents []Value, cutShort bool, err error) {
	dec := json.NewDecoder(bytes.NewReader(text))
	lines := lineCounter{text: text, line: 1}
	for {
		var raw json.RawMessage
		err := dec.Decode(&raw)
		end := int(dec.InputOffset())
		switch {
		case err == nil:
			documents = append(documents, Value{json: raw, line: lines.at(end - len(raw))})
		case errors.Is(err, io.EOF):
			return documents, false, nil
		case errors.Is(err, io.ErrUnexpectedEOF):
			return nil, true, Mistake{name, lineAt(text, len(text)-1), "the JSON ends before it is complete",
				"check that the whole file was written, and that every bracket and quote is closed"}
		default:
			// A decoder's own offsets leave out the space between values.
			if bad, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text[end:], &raw)); ok {
				end += max(int(bad.Offset)-1, 0)
			}
			return nil, false, Mistake{name, lines.at(end), "this is not valid JSON: " + err.Error(),
				"check the commas, quotes and brackets on this line and the one before"}
		}
	}
}

// jsonTree converts one valid JSON value, which begins on the given line.
func jsonTree(text []byte, line int) *yaml.Node {
	dec := json.NewDecoder(bytes.NewReader(text))
	dec.UseNumber()
	lines := lineCounter{text: text, line: line}

	var next func() *yaml.Node
	next = func() *yaml.Node {
		token, _ := dec.Token()
		node := &yaml.Node{Kind: yaml.ScalarNode, Line: lines.at(int(dec.InputOffset()))}
		switch token := token.(type) {
		case json.Delim:
			node.Kind = yaml.SequenceNode
			if token == '{' {
				node.Kind = yaml.MappingNode
			}
			for dec.More() {
				node.Content = append(node.Content, next())
			}
			_, _ = dec.Token() // the closing bracket
		case string:
			node.Value, node.Style = token, yaml.DoubleQuotedStyle
		case nil:
			node.Value, node.Tag = "null", "!!null"
		default:
			node.Value = fmt.Sprint(token)
		}
		return node
	}
	return next()
}

// A lineCounter gives the lines of offsets that never go back, in one pass.
type lineCounter struct {
	text         []byte
	offset, line int
}

func (c *lineCounter) at(offset int) int {
	c.line += bytes.Count(c.text[c.offset:offset], []byte("\n"))
	c.offset = offset
	return c.line
}
