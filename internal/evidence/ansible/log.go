package ansible

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"

	"github.com/ostler-fleet/ostler/internal/textfile"
)

// A record is one failed task on one host.
type record struct {
	host     string
	messages []string // its own, then its items'
	typical  bool     // it has a key that marks Ansible's results
}

// A reader gathers the records of a log, and its faults.
type reader struct {
	records []record
	anchors map[string]bool
	offset  int // the lines before the piece that is being read
	room    int // for more text of messages, which aliases could multiply
	work    int // bytes that salvage may still parse

	firstFault string
	faults     int
}

// spare is how far the work on a log may exceed its size.
const spare = 512 << 10

func read(log []byte) (records []record, damage error) {
	r := reader{anchors: make(map[string]bool), room: len(log) + spare, work: len(log) + spare}
	text := r.text(log)
	if documents, err := textfile.Parse("", text); err == nil {
		r.documents(documents)
	} else {
		before := r.faults
		if r.salvage(text); r.faults == before {
			r.mistake(err)
		}
	}
	switch r.faults {
	case 0:
		return r.records, nil
	case 1:
		return r.records, errors.New(r.firstFault)
	}
	return r.records, fmt.Errorf("%s (the first of %d faults)", r.firstFault, r.faults)
}

func (r *reader) fault(line int, format string, args ...any) {
	if r.faults++; r.faults == 1 {
		r.firstFault = fmt.Sprintf("line %d: %.200s", r.offset+max(line, 1), fmt.Sprintf(format, args...))
	}
}

func (r *reader) documents(documents []textfile.Value) {
	for i, document := range documents {
		root := document.Tree()
		if i > 0 {
			r.fault(root.Line, "another document begins, and a log is only one")
			clear(r.anchors)
		}
		r.inspect(root)
		if root.Kind != yaml.MappingNode {
			r.fault(root.Line, "this is not a mapping of hosts to results")
			continue
		}
		for pair := range slices.Chunk(root.Content, 2) {
			r.record(resolve(pair[0]), resolve(pair[1]))
		}
	}
}

var standardTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!seq", "!!map", "!!binary", "!!timestamp", "!!set", "!!omap", "!!pairs"}

// inspect reports what a safe YAML loader refuses, though it hides nothing from us.
func (r *reader) inspect(node *yaml.Node) {
	if hasUnknownTag(node) {
		r.fault(node.Line, "unknown tag %.80q", node.Tag)
	}
	if node.Anchor != "" {
		if r.anchors[node.Anchor] {
			r.fault(node.Line, "the anchor %.80q is defined again", node.Anchor)
		}
		r.anchors[node.Anchor] = true
	}
	for _, child := range node.Content {
		r.inspect(child)
	}
}

func hasUnknownTag(node *yaml.Node) bool {
	return node.Style&yaml.TaggedStyle != 0 && !slices.Contains(standardTags, node.ShortTag())
}

func (r *reader) record(host, result *yaml.Node) {
	if host.Kind != yaml.ScalarNode || host.Value == "" {
		r.fault(host.Line, "a record names no host")
		return
	}
	if result.Kind != yaml.MappingNode {
		r.fault(host.Line, "the record of %.80q holds no result", host.Value)
		if !isNull(result) { // a bare host is what is left of a record that was cut short
			return
		}
	}
	found := record{host: host.Value}
	found.typical = slices.ContainsFunc([]string{"msg", "changed", "censored"}, func(key string) bool { return lookUp(result, key) != nil })
	r.add(&found, result)
	switch results := lookUp(result, "results"); {
	case results == nil:
	case isNull(results):
		r.fault(results.Line, "the results of %.80q are null", host.Value)
	case results.Kind == yaml.SequenceNode:
		for _, item := range results.Content {
			r.add(&found, resolve(item))
		}
	}
	r.records = append(r.records, found)
}

// add keeps a result's msg, if that is text or a list.
func (r *reader) add(rec *record, result *yaml.Node) {
	if r.room < 0 {
		return
	}
	var words []string
	switch msg := lookUp(result, "msg"); {
	case msg == nil:
	case msg.Kind == yaml.SequenceNode:
		for _, item := range msg.Content {
			words = append(words, r.words(resolve(item))...)
		}
	case msg.ShortTag() == "!!str" || hasUnknownTag(msg):
		words = r.words(msg)
	}
	if r.room < 0 {
		r.fault(result.Line, "aliases repeat too much text, so later messages were not read")
	} else if len(words) > 0 {
		rec.messages = append(rec.messages, strings.Join(words, " "))
	}
}

func (r *reader) words(text *yaml.Node) []string {
	r.room -= len(text.Value)
	return strings.FieldsFunc(text.Value, isSpace)
}

// isSpace is Python's idea of white space, for which sites wrote their patterns.
func isSpace(c rune) bool { return unicode.IsSpace(c) || '\x1c' <= c && c <= '\x1f' }

func lookUp(mapping *yaml.Node, key string) *yaml.Node {
	if mapping.Kind == yaml.MappingNode {
		for pair := range slices.Chunk(mapping.Content, 2) {
			if resolve(pair[0]).Value == key {
				return resolve(pair[1])
			}
		}
	}
	return nil
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }
