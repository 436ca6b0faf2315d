package archive

import (
	"fmt"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// IgnoreFile lists what is not to be sent of the input at whose top it is.
const IgnoreFile = ".ostlerignore"

// ParseIgnored reads lines as git does: a pattern with no slash before its end matches at any depth.
func ParseIgnored(text string) (patterns Patterns, err error) {
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		pattern := strings.TrimPrefix(path.Clean("/"+line), "/")
		if !strings.Contains(strings.TrimRight(line, "/"), "/") {
			pattern = "**/" + pattern
		}
		if line[0] == '!' || !doublestar.ValidatePattern(pattern) {
			return nil, fmt.Errorf("line %d: %.80q is not a pattern", i+1, line)
		}
		patterns = append(patterns, pattern)
	}
	return patterns, nil
}
