package match

import "strings"

// A Capability is a name and its values, as they were written.
type Capability struct {
	Name   string
	Values []string
}

// ParseCapabilities reads Ironic's "k:v,k:v". A value with no name belongs to
// the name before it, so "boot_mode:uefi,bios" has two. = serves for the colon,
// and a semicolon or a line's end for the comma. ok is false if the text begins with no name.
func ParseCapabilities(text string) (all []Capability, ok bool) {
	places := make(map[string]int)
	current := -1
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(",;\n", r) }) {
		if i := strings.IndexAny(item, ":="); i >= 0 {
			name := strings.TrimSpace(item[:i])
			if _, seen := places[name]; !seen {
				places[name], all = len(all), append(all, Capability{Name: name})
			}
			current, item = places[name], item[i+1:]
		}
		if item = strings.TrimSpace(item); item == "" {
			continue
		} else if current < 0 {
			return nil, false
		}
		all[current].Values = append(all[current].Values, item)
	}
	return all, true
}
