package ironic

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/internal/work/inventory"
)

// An object is JSON whose members depend on the version and on what the caller asks for.
type object = inventory.Values

type link struct {
	Href string `json:"href"`
	Rel  string `json:"rel"`
}

func (c *call) links(path string) []link {
	return []link{{c.base + "/v1/" + path, "self"}, {c.base + "/" + path, "bookmark"}}
}

// A field is one member of a resource, from a version on.
type field[T any] struct {
	since int
	get   func(*call, T) any
}

// A resource is a kind of thing that is shown and listed.
type resource[T any] struct {
	name    string
	uuid    func(T) string
	order   func(a, b T) int // by default, and among equals
	fields  map[string]field[T]
	brief   []string // the fields of a list without detail; nil for all
	filters map[string]filter[T]
}

// chosen returns the fields that the caller asks for, or otherwise the given ones. nil is all.
func (r resource[T]) chosen(c *call, otherwise []string) ([]string, error) {
	if !c.URL.Query().Has("fields") {
		return otherwise, nil
	}
	names := strings.Split(c.URL.Query().Get("fields"), ",")
	for _, name := range names {
		f, known := r.fields[name]
		if !known && name != "links" {
			return nil, invalid("choose from: "+strings.Join(slices.Sorted(maps.Keys(r.fields)), ", "), "%s have no field %.80q", r.name, name)
		} else if err := c.needs(max(f.since, sinceFields), "the field "+name); err != nil {
			return nil, err
		}
	}
	return names, nil
}

func (r resource[T]) present(c *call, item T, names []string) object {
	shown := object{"links": raw(c.links(r.name + "/" + r.uuid(item)))}
	for name, f := range r.fields {
		if c.version >= f.since && (names == nil || slices.Contains(names, name)) {
			shown[name] = raw(f.get(c, item))
		}
	}
	return shown
}

func (r resource[T]) show(c *call, item T) (any, error) {
	names, err := r.chosen(c, nil)
	return r.present(c, item, names), err
}

func (r resource[T]) created(c *call, item T) object {
	c.header.Set("Location", c.links(r.name + "/" + r.uuid(item))[0].Href)
	return r.present(c, item, nil)
}

// text makes empty text null.
func text(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

func instant(t time.Time) *string {
	if t.IsZero() {
		return nil
	}
	return new(t.UTC().Format("2006-01-02T15:04:05.000000-07:00"))
}

func list(items []string) []string { return append([]string{}, items...) }
