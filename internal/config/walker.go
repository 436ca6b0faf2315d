package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/lazy"
)

// A walker fills Go values from YAML nodes. The keys of a struct are the names
// in its json tags, so a file and the API cannot drift apart.
//
// It remembers where each field was written. That lets a problem which is
// found later, in a value, be reported at its line.
type walker struct {
	file string
	// lenient reads as Armada does: keys ignore case, and one value serves for a list.
	lenient  bool
	places   map[field]place
	mistakes Mistakes
}

type place struct {
	line   int
	faulty bool // it has a mistake already
}

// A field is a path from the top of a document, as "rules[0].onPodError" or "env.PATH".
type field string

func (f field) key(name string) field {
	if f == "" {
		return field(name)
	}
	return f + "." + field(name)
}

func (f field) item(i int) field { return f + field(fmt.Sprintf("[%d]", i)) }

func (f field) parent() field { return f[:max(strings.LastIndexAny(string(f), ".["), 0)] }

func (f field) isCommand() bool { return f == f.parent().key("command") }

// String names the field for people. They have its line too, so the path
// starts after the last list that encloses it.
func (f field) String() string {
	if i := strings.LastIndex(string(f), "]."); i >= 0 {
		return string(f[i+2:])
	}
	return string(f)
}

func newWalker(file string) *walker { return &walker{file: file, places: make(map[field]place)} }

// refuse records a mistake at a node's line.
func (w *walker) refuse(node *yaml.Node, remedy, format string, args ...any) {
	w.mistakes = append(w.mistakes, Mistake{File: w.file, Line: node.Line, Cause: fmt.Sprintf(format, args...), Remedy: remedy})
}

// refuseValue records a mistake that leaves a field without its value.
func (w *walker) refuseValue(node *yaml.Node, f field, remedy, format string, args ...any) {
	w.refuse(node, remedy, format, args...)
	w.places[f] = place{line: node.Line, faulty: true}
}

func (w *walker) wrongType(node *yaml.Node, f field, want, remedy string) {
	w.refuseValue(node, f, remedy, "%s must be %s, not %s", f, want, describe(node))
}

// locate turns a problem into a mistake at the line of its field or, if that
// was left out, of what encloses it. ok is false if it follows from a mistake
// that is known already.
func (w *walker) locate(p fleet.Problem) (m Mistake, ok bool) {
	f := field(p.Field)
	at, written := w.places[f]
	for !written && f != "" {
		f = f.parent()
		at, written = w.places[f]
	}
	return Mistake{File: w.file, Line: at.line, Cause: p.Cause, Remedy: p.Remedy}, !at.faulty
}

// value fills v, the field f, from a node.
func (w *walker) value(node *yaml.Node, f field, v reflect.Value) {
	node = resolve(node)
	if v.Kind() == reflect.Pointer {
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		v = v.Elem()
	}
	switch {
	case node.Style&yaml.TaggedStyle != 0 && !slices.Contains(plainTags, node.ShortTag()):
		w.refuseValue(node, f, "put quotes around text that begins with !", "%s has the YAML tag %s, which means nothing here", f, node.Tag)
	case v.Type() == opaqueType:
		v.SetBytes(w.opaque(node, f))
	case v.Type() == reflect.TypeFor[api.SecretUse]() && node.Kind == yaml.ScalarNode: // short for {name: ...}
		w.scalar(node, f, v.FieldByName("Name"))
	case v.Kind() == reflect.Struct && node.Kind == yaml.MappingNode:
		w.fields(w.entries(node), f, v)
	case v.Kind() == reflect.Struct:
		w.wrongType(node, f, "a mapping", "its keys are "+strings.Join(keysOf(v.Type()), ", "))
	case v.Kind() == reflect.Map:
		w.mapping(node, f, v)
	case v.Kind() == reflect.Slice:
		w.list(node, f, v)
	default:
		w.scalar(node, f, v)
	}
}

var plainTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!seq", "!!map"}

// fields fills a struct.
func (w *walker) fields(entries []entry, f field, v reflect.Value) {
	keys := keysOf(v.Type())
	var unknown []entry
	for _, e := range entries {
		if key, ok := w.match(e.key, keys); ok {
			w.set(e, f.key(key), v.Field(slices.Index(keys, key)))
		} else {
			unknown = append(unknown, e)
		}
	}
	// What was plainly meant is read as such, or its absence would be a second mistake.
	for _, e := range unknown {
		key, ok := w.unknownKey(e.key, f, keys)
		if _, taken := w.places[f.key(key)]; ok && !taken {
			w.set(e, f.key(key), v.Field(slices.Index(keys, key)))
		}
	}
}

// set fills one field of a struct. A null leaves it as it was. Several
// documents may add to one section, but not give one setting twice.
func (w *walker) set(e entry, f field, v reflect.Value) {
	if isNull(e.value) {
		return
	}
	if earlier, written := w.places[f]; written && reflect.Indirect(v).Kind() != reflect.Struct {
		w.refuse(e.key, "keep one of the two", "%s is already set on line %d", f, earlier.line)
		return
	}
	w.places[f] = place{line: e.key.Line}
	w.value(e.value, f, v)
}

// unknownKey refuses a key, and returns the known one that it misspells, if any.
func (w *walker) unknownKey(key *yaml.Node, in field, known []string) (meant string, ok bool) {
	cause := fmt.Sprintf("unknown key %q", key.Value)
	if in != "" {
		cause += " in " + in.String()
	}
	remedy := "the keys here are " + strings.Join(known, ", ")
	if meant, ok = nearest(key.Value, known); ok {
		remedy = fmt.Sprintf("did you mean %q?", meant)
	}
	w.refuse(key, remedy, "%s", cause)
	return meant, ok
}

func (w *walker) mapping(node *yaml.Node, f field, v reflect.Value) {
	if node.Kind != yaml.MappingNode {
		w.wrongType(node, f, "a mapping", fmt.Sprintf("write it as in: %s: {NAME: value}", f))
		return
	}
	v.Set(reflect.MakeMap(v.Type()))
	for _, e := range w.entries(node) {
		value := reflect.New(v.Type().Elem()).Elem()
		w.places[f.key(e.key.Value)] = place{line: e.key.Line}
		w.value(e.value, f.key(e.key.Value), value)
		v.SetMapIndex(reflect.ValueOf(e.key.Value), value)
	}
}

func (w *walker) list(node *yaml.Node, f field, v reflect.Value) {
	items := node.Content
	switch {
	case node.Kind == yaml.SequenceNode:
	case w.lenient && node.Kind == yaml.MappingNode && len(items) == 0: // {} is how Helm values often say "none"
	case w.lenient && !f.isCommand(): // a line of shell would pass for a program's name
		items = []*yaml.Node{node}
	default:
		w.wrongType(node, f, "a list", listRemedy(node, f))
		return
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		w.places[f.item(i)] = place{line: item.Line}
		w.value(item, f.item(i), v.Index(i))
		if w.places[f.item(i)].faulty {
			w.places[f] = place{line: w.places[f].line, faulty: true}
		}
	}
}

func listRemedy(node *yaml.Node, f field) string {
	if !f.isCommand() {
		return fmt.Sprintf("write it as in: %s: [first, second]", f)
	}
	text := node.Value
	if !plainWords().MatchString(text) {
		return "list the program and its arguments, as in [echo, hi], or give the text to a shell: [sh, -c, 'echo hi']"
	}
	return fmt.Sprintf("list the program and its arguments, [%s], or give the text to a shell: [sh, -c, '%s']",
		strings.Join(strings.Fields(text), ", "), text)
}

// plainWords matches a short command that needs no quoting, in YAML or in a shell.
var plainWords = lazy.Regexp(`^[\w./][\w./ -]{0,60}$`)

func keysOf(t reflect.Type) []string {
	keys := make([]string, t.NumField())
	for i := range keys {
		keys[i], _, _ = strings.Cut(t.Field(i).Tag.Get("json"), ",")
	}
	return keys
}

// problem records a mistake in a field's value, unless the field has one already.
func (w *walker) problem(f field, cause, remedy string) {
	if m, ok := w.locate(fleet.Problem{Field: string(f), Cause: cause, Remedy: remedy}); ok {
		w.mistakes = append(w.mistakes, m)
		w.places[f] = place{line: m.Line, faulty: true}
	}
}
