package archive

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Patterns choose paths in a folder. One that matches a folder chooses all that is beneath it.
type Patterns []string

// Choose reports whether a pattern matches a name, or a folder above it.
func (p Patterns) Choose(name string) bool {
	return slices.ContainsFunc(p, func(pattern string) bool {
		for at := name; at != "." && at != "/"; at = path.Dir(at) {
			if doublestar.MatchUnvalidated(pattern, at) {
				return true
			}
		}
		return pattern == "."
	})
}

// reach reports whether anything beneath a folder that is not chosen may be.
func (p Patterns) reach(folder string) bool {
	return slices.ContainsFunc(p, func(pattern string) bool {
		parts := strings.Split(pattern, "/")
		for i, name := range strings.Split(folder, "/") {
			if strings.Contains(parts[i], "**") || strings.ContainsAny(parts[i], `{[\`) { // each may hold a slash
				return true
			} else if i == len(parts)-1 || !doublestar.MatchUnvalidated(parts[i], name) {
				return false
			}
		}
		return true
	})
}

// passThrough reports whether a pattern names something beneath a link. As in a shell, ** enters no link.
func (p Patterns) passThrough(link string) bool {
	names := strings.Split(link, "/")
	return slices.ContainsFunc(p, func(pattern string) bool {
		parts := strings.Split(pattern, "/")
		if len(parts) <= len(names) {
			return false
		}
		start := strings.Join(parts[:len(names)], "/")
		return !strings.Contains(start, "**") && doublestar.MatchUnvalidated(start, link)
	})
}

// Bases returns the fewest paths that have all that can be chosen beneath them.
func (p Patterns) Bases() []string {
	var all []string
	for _, pattern := range p {
		if i := strings.IndexAny(pattern, `*?[{\`); i >= 0 {
			pattern = path.Dir(pattern[:i])
		}
		all = append(all, pattern)
	}
	slices.Sort(all)
	all = slices.Compact(all)
	return slices.DeleteFunc(slices.Clone(all), func(base string) bool {
		return slices.ContainsFunc(all, func(other string) bool { return other != base && (other == "." || strings.HasPrefix(base, other+"/")) })
	})
}
