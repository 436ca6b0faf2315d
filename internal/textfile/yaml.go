package textfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/ostler-fleet/ostler/internal/lazy"
)

// The limits on a YAML file. They keep a few lines of aliases from standing
// for more than any reader could walk.
const (
	maxDepth       = 100
	maxAliasValues = 100_000 // that aliases add to the whole file
	maxAliasText   = 4 << 20 // bytes, likewise
)

func parseYAML(name string, text []byte) ([]Value, error) {
	var documents []Value
	dec := yaml.NewDecoder(bytes.NewReader(text))
	size := expansion{file: name}
	for {
		var document yaml.Node
		if err := dec.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, syntaxMistake(name, text, err)
		}
		for _, root := range document.Content {
			if err := size.walk(root, 1, nil); err != nil {
				return nil, err
			}
			if root.ShortTag() != "!!null" {
				documents = append(documents, Value{node: root})
			}
		}
	}
}

// An expansion measures what a file's aliases stand for.
type expansion struct {
	file         string
	values, text int
}

// walk visits a tree as a reader would, and gives up at a limit. via is the
// outermost alias that led to the node.
func (x *expansion) walk(node *yaml.Node, depth int, via *yaml.Node) error {
	if node.Kind == yaml.AliasNode {
		return x.walk(node.Alias, depth, cmp.Or(via, node))
	}
	if via != nil {
		x.values++
		x.text += len(node.Value)
	}
	switch {
	case depth > maxDepth:
		return Mistake{x.file, cmp.Or(via, node).Line, fmt.Sprintf("values are nested more than %d deep", maxDepth),
			"flatten them, and check that no alias is inside its own anchor"}
	case x.values > maxAliasValues || x.text > maxAliasText:
		return Mistake{x.file, via.Line,
			fmt.Sprintf("aliases expand to more than the limit of %d values or %d MiB", maxAliasValues, maxAliasText>>20),
			"use fewer aliases, or split the file"}
	}
	for _, child := range node.Content {
		if err := x.walk(child, depth+1, via); err != nil {
			return err
		}
	}
	return nil
}

func syntaxMistake(name string, text []byte, err error) Mistake {
	m := Mistake{File: name, Remedy: "check the indentation, and put quotes around text that holds any of : # [ ] { } * &"}
	bad, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		m.Cause = "this is not valid YAML: " + err.Error()
		return m
	}
	// The parser may notice only at the end of the file that something was left open.
	last := lineAt(text, max(len(text)-1, 0))
	m.Line, m.Cause = min(bad.Mark.Line, last), "this is not valid YAML: "+bad.Message
	if bad.Stage == yaml.ReaderStage {
		m.Line, m.Remedy = lineAt(text, min(bad.Mark.Index, len(text))), "remove the character, or write it as an escape in double quotes"
	}
	if begun := bad.ContextMark.Line; begun > 0 && begun < m.Line {
		m.Cause += fmt.Sprintf(", %s that begins on line %d", bad.ContextMsg, begun)
	}
	if strings.Contains(bad.Message, "escape") {
		m.Remedy = "put text that holds backslashes in single quotes"
	}
	m.Remedy = cmp.Or(slipNear(text, m.Line), m.Remedy)
	return m
}

// slips are common causes of a syntax error that a parser's message does not name.
var slips = []struct {
	line   func() *regexp.Regexp
	remedy string
}{
	{lazy.Regexp(`^ *\t`), "indent with spaces, not tabs"},
	{lazy.Regexp("^```"), "remove the ``` lines, which belong to Markdown"},
	{lazy.Regexp(`^\s*/[/*]`), "remove the comment, or begin it with #"},
	{lazy.Regexp(`(^ *|[:-])\x{a0}`), "replace the no-break spaces, as in text copied from a web page, with plain ones"},
}

// slipNear returns the remedy for a slip on a line or just before it, if there is one.
// One on the first line counts too, since a parser reads on from it as if through plain text.
func slipNear(text []byte, number int) (remedy string) {
	first := number - 1
	for line := range bytes.Lines(text) {
		if number--; number < 0 {
			break
		}
		for _, slip := range slips {
			if (number <= 2 || number == first) && slip.line().Match(line) {
				remedy = slip.remedy
			}
		}
	}
	return remedy
}
