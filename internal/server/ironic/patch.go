package ironic

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// decode reads JSON strictly, since to pass over a member would be to pretend that it was heeded.
func decode(text []byte, into any) error {
	d := json.NewDecoder(bytes.NewReader(text))
	d.DisallowUnknownFields()
	err := d.Decode(into)
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return invalid("see the API's reference for its type", "%s cannot be a JSON %s", strings.TrimSuffix("the body's "+e.Field, "'s "), e.Value)
	} else if err != nil {
		return invalid("send JSON with only the members that docs/ironic.md lists", "the body cannot be used: %.200s", strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

// An edit is one operation of a JSON patch.
type edit struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value"`
}

func (e edit) steps() []string {
	steps := strings.Split(strings.Trim(e.Path, "/"), "/")
	for i := range steps {
		steps[i] = strings.NewReplacer("~1", "/", "~0", "~").Replace(steps[i])
	}
	return steps
}

// patched returns a struct after a patch. Its members are all that may be patched, and to remove one empties it.
func patched[T any](old T, edits []edit) (result T, err error) {
	var members object
	_ = json.Unmarshal(raw(old), &members) // it has just been marshalled
	for _, e := range edits {
		steps := e.steps()
		switch _, writable := members[steps[0]]; {
		case e.Op != "add" && e.Op != "replace" && e.Op != "remove":
			return result, invalid("use add, replace or remove", "a patch cannot %.40q", e.Op)
		case !writable || !strings.HasPrefix(e.Path, "/"):
			return result, invalid("patch one of: /"+strings.Join(slices.Sorted(maps.Keys(members)), ", /"), "%.80q cannot be patched", e.Path)
		case e.Op != "remove" && e.Value == nil:
			return result, invalid("give one", "the patch of %.80s has no value", e.Path)
		}
		if members[steps[0]], err = e.apply(members[steps[0]], steps[1:]); err != nil {
			return result, err
		}
	}
	return result, decodeMembers(members, &result)
}

// decodeMembers is decode for a resource's members, whose booleans may come as strings.
func decodeMembers(members object, into any) error {
	for _, name := range []string{"maintenance", "protected"} {
		if text := members.Text(name); text != "" {
			value, err := parseBool(text)
			if err != nil {
				return err
			}
			members[name] = raw(value)
		}
	}
	return decode(raw(members), into)
}

// apply returns a value after the edit of what steps lead to within it, or nil if it is removed.
func (e edit) apply(value json.RawMessage, steps []string) (_ json.RawMessage, err error) {
	if len(steps) == 0 {
		if e.Op == "remove" {
			return nil, nil
		}
		return e.Value, nil
	}
	missing := invalid("add what it is to be in first, and replace or remove only what is there", "there is nothing at %.80s to %s", e.Path, e.Op)
	step, adding := steps[0], len(steps) == 1 && e.Op == "add"
	var items []json.RawMessage
	if json.Unmarshal(value, &items) == nil && items != nil {
		i, err := strconv.Atoi(step)
		if step == "-" {
			i, err = len(items), nil
		}
		if err != nil || i < 0 || i > len(items) || i == len(items) && !adding {
			return nil, missing
		} else if adding {
			return raw(slices.Insert(items, i, e.Value)), nil
		}
		items[i], err = e.apply(items[i], steps[1:])
		return raw(slices.DeleteFunc(items, func(item json.RawMessage) bool { return item == nil })), err
	}
	var members object
	if json.Unmarshal(value, &members) != nil || members == nil || members[step] == nil && !adding {
		return nil, missing
	}
	if members[step], err = e.apply(members[step], steps[1:]); members[step] == nil {
		delete(members, step)
	}
	return raw(members), err
}
