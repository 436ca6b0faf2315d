package ironic

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/work/inventory"
)

const maxPage = 1000

// A filter turns a query's value into a test.
type filter[T any] struct {
	since int
	parse func(value string) (func(T) bool, error)
}

// equal filters by a text, which must be one of those allowed if any are given. Null equals nothing.
func equal[T any](since int, get func(T) string, allowed ...string) filter[T] {
	return filter[T]{since, func(value string) (func(T) bool, error) {
		if allowed != nil && !slices.Contains(allowed, value) {
			return nil, invalid("use one of: "+strings.Join(allowed, ", "), "cannot filter by %.80q", value)
		}
		if id, isUUID := inventory.ParseUUID(value); isUUID {
			return func(item T) bool { return get(item) == value || get(item) == id }, nil
		}
		return func(item T) bool { return value != "" && get(item) == value }, nil
	}}
}

func whether[T any](get func(T) bool) filter[T] {
	return filter[T]{1, func(value string) (func(T) bool, error) {
		want, err := parseBool(value)
		return func(item T) bool { return get(item) == want }, err
	}}
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "t", "1", "yes", "y", "on":
		return true, nil
	case "false", "f", "0", "no", "n", "off":
		return false, nil
	}
	return false, invalid("write true or false", "%.40q is not a boolean", text)
}

// page answers with the page of items that the query asks for.
func (r resource[T]) page(c *call, items []T, detail bool) (any, error) {
	query := c.URL.Query()
	names, err := r.listed(c, detail)
	if err != nil {
		return nil, err
	}
	tests, err := r.tests(c)
	if err != nil {
		return nil, err
	}
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), strconv.Itoa(maxPage)))
	if limit = min(limit, maxPage); err != nil || limit < 1 {
		return nil, invalid("give a positive number", "limit cannot be %.40q", query.Get("limit"))
	}
	if items, err = r.sorted(c, items); err != nil {
		return nil, err
	}
	// The marker is looked for before filtering, since it may have stopped matching since the last page.
	if items, err = r.after(items, query.Get("marker")); err != nil {
		return nil, err
	}
	page, shown := object{}, []object{}
	for _, item := range items {
		if slices.ContainsFunc(tests, func(test func(T) bool) bool { return !test(item) }) {
			continue
		}
		if shown = append(shown, r.present(c, item, names)); len(shown) == limit {
			query.Set("marker", r.uuid(item))
			query.Set("limit", strconv.Itoa(limit))
			page["next"] = raw(c.base + c.URL.EscapedPath() + "?" + query.Encode())
			break
		}
	}
	page[r.name] = raw(shown)
	return page, nil
}

// listed returns the fields of a list.
func (r resource[T]) listed(c *call, detail bool) (names []string, err error) {
	query := c.URL.Query()
	if query.Has("detail") {
		if c.version < sinceDetail {
			return nil, invalid("add /detail to the path instead", "version 1.%d has no parameter detail", c.version)
		} else if detail, err = parseBool(query.Get("detail")); err != nil {
			return nil, err
		}
	}
	if detail && query.Has("fields") {
		return nil, invalid("ask for one of the two", "a list cannot have both detail and fields")
	} else if detail {
		return nil, nil
	}
	return r.chosen(c, r.brief)
}

func (r resource[T]) tests(c *call) (tests []func(T) bool, err error) {
	for name, values := range c.URL.Query() {
		if slices.Contains([]string{"fields", "detail", "limit", "marker", "sort_key", "sort_dir"}, name) {
			continue
		}
		f, known := r.filters[name]
		if !known {
			return nil, invalid("the filters are: "+strings.Join(slices.Sorted(maps.Keys(r.filters)), ", "), "%s cannot be listed by %.80q", r.name, name)
		} else if err := c.needs(f.since, "the filter "+name); err != nil {
			return nil, err
		}
		test, err := f.parse(values[0])
		if err != nil {
			return nil, err
		}
		tests = append(tests, test)
	}
	return tests, nil
}

func (r resource[T]) sorted(c *call, items []T) ([]T, error) {
	key, direction := cmp.Or(c.URL.Query().Get("sort_key"), "id"), cmp.Or(c.URL.Query().Get("sort_dir"), "asc")
	if direction != "asc" && direction != "desc" {
		return nil, invalid("write asc or desc", "sort_dir cannot be %.40q", direction)
	}
	f, known := r.fields[key]
	if !known && key != "id" || slices.Contains(compound, key) {
		return nil, invalid("sort by a field that has a single value", "%s cannot be sorted by %.80q", r.name, key)
	} else if err := c.needs(f.since, "the field "+key); err != nil {
		return nil, err
	}
	type keyed struct {
		key  string
		item T
	}
	all := make([]keyed, len(items))
	for i, item := range items {
		if all[i].item = item; known {
			all[i].key = object{key: raw(f.get(c, item))}.Text(key)
		}
	}
	slices.SortFunc(all, func(a, b keyed) int { return cmp.Or(strings.Compare(a.key, b.key), r.order(a.item, b.item)) })
	for i := range all {
		items[i] = all[i].item
	}
	if direction == "desc" {
		slices.Reverse(items)
	}
	return items, nil
}

// compound are the fields that hold maps or lists.
var compound = []string{"properties", "driver_info", "driver_internal_info", "instance_info", "extra", "traits", "candidate_nodes",
	"clean_step", "deploy_step", "raid_config", "target_raid_config", "states", "nodes"}

func (r resource[T]) after(items []T, marker string) ([]T, error) {
	if marker == "" {
		return items, nil
	}
	id, isUUID := inventory.ParseUUID(marker)
	if !isUUID {
		return nil, invalid("give the UUID of the last one seen", "the marker %.80q is not a UUID", marker)
	}
	i := slices.IndexFunc(items, func(item T) bool { return r.uuid(item) == id })
	if i < 0 {
		return nil, fleet.Refuse(fleet.NotFound, "none of the %s has the marker's UUID %s", r.name, id).Try("start the list again")
	}
	return items[i+1:], nil
}
