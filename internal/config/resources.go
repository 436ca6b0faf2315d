package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A Document is one resource of an applied file.
type Document struct {
	File     string
	Line     int
	Resource api.Resource

	walker *walker
}

// Mistake places a problem at the line of its field, or else of the document.
// ok is false if ParseResources has reported that field already.
func (d Document) Mistake(p fleet.Problem) (m Mistake, ok bool) { return d.walker.locate(p) }

// ParseResources reads a file that a user applies. It checks syntax, kinds,
// keys and types, and leaves values to each kind of work. Beside any mistakes
// it returns the documents as far as they could be read, so that the mistakes
// in their values can be listed with them.
func ParseResources(name string, data []byte) ([]Document, error) {
	values, err := parse(name, data)
	if err != nil {
		return nil, err
	}
	var documents []Document
	var mistakes Mistakes
	for _, value := range values {
		nodes := []*yaml.Node{value.Tree()}
		if value.IsList() {
			nodes = nodes[0].Content
		}
		for _, node := range nodes {
			w := newWalker(name)
			if resource, ok := w.resource(resolve(node)); ok {
				documents = append(documents, Document{File: name, Line: node.Line, Resource: resource, walker: w})
			}
			mistakes = append(mistakes, w.mistakes...)
		}
	}
	if len(documents) == 0 && len(mistakes) == 0 {
		mistakes = Mistakes{{File: name, Line: 1, Cause: "the file has no documents", Remedy: beginWithKind}}
	}
	return documents, mistakes.Err()
}

const beginWithKind = "begin each document with its kind, as in: kind: Job"

// kinds are the names of api.Resource's fields, so a new field is a new kind.
func kinds() []string {
	var names []string
	for f := range reflect.TypeFor[api.Resource]().Fields() {
		names = append(names, f.Name)
	}
	return names
}

// resource reads one document. ok is false if not even its kind can be told.
func (w *walker) resource(node *yaml.Node) (r api.Resource, ok bool) {
	if node.Kind != yaml.MappingNode {
		w.refuse(node, beginWithKind, "a document must be a mapping, not %s", describe(node))
		return r, false
	}
	w.places[""] = place{line: node.Line}
	entries := w.entries(node)
	if e, found := w.find(entries, "apiVersion"); found && w.isArmadaPolicy(entries, e) {
		entries = slices.DeleteFunc(entries, func(other entry) bool { return other == e })
	} else if found {
		w.refuse(e.key, "write ostler's own form, which has no apiVersion, metadata or spec; docs/jobs.md describes it",
			"this document is a Kubernetes manifest")
		return r, false
	}
	written, found := w.kindEntry(entries)
	if !found {
		w.refuse(node, beginWithKind, "the document has no kind")
		return r, false
	}
	kind, ok := w.kind(written.value)
	if !ok {
		return r, false
	}
	spec := reflect.ValueOf(&r).Elem().FieldByName(kind)
	spec.Set(reflect.New(spec.Type().Elem()))
	w.fields(w.respell(kind, slices.DeleteFunc(entries, func(e entry) bool { return e == written })), "", spec.Elem())
	return r, true
}

const armadaVersion = "armadaproject.io/v1beta1"

// isArmadaPolicy reports whether a document that has an apiVersion is a retry
// policy, whose form is Armada's. It refuses a version that we do not know.
func (w *walker) isArmadaPolicy(entries []entry, version entry) bool {
	kind, found := w.find(entries, "kind")
	if !found {
		return false
	}
	if _, near := nearest(kind.value.Value, []string{"RetryPolicy"}); !near {
		return false
	}
	if version.value.Value != armadaVersion {
		w.refuse(version.value, "write "+armadaVersion+", or leave it out", "unknown apiVersion %s", describe(version.value))
	}
	return true
}

// kindEntry finds the key kind or, refusing it, a misspelling of it.
func (w *walker) kindEntry(entries []entry) (entry, bool) {
	if e, found := w.find(entries, "kind"); found {
		return e, true
	}
	for _, e := range entries {
		if _, near := nearest(e.key.Value, []string{"kind"}); near {
			w.unknownKey(e.key, "", []string{"kind"})
			return e, true
		}
	}
	return entry{}, false
}

// kind returns the kind that a node names or, refusing it, misspells.
func (w *walker) kind(node *yaml.Node) (kind string, ok bool) {
	known := kinds()
	if slices.Contains(known, node.Value) {
		return node.Value, true
	}
	remedy := "the kinds are: " + strings.Join(known, ", ")
	if kind, ok = nearest(node.Value, known); ok {
		remedy = fmt.Sprintf("did you mean %q?", kind)
	}
	w.refuse(node, remedy, "unknown kind %s", describe(node))
	return kind, ok
}
