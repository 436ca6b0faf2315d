package ansible

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
)

// Patterns are a site's regular expressions for one resource class. They are
// joined with append, and the zero value matches nothing.
type Patterns []*regexp.Regexp

// Compile returns the Patterns that hold one pattern, which ignores case.
func Compile(pattern string) (Patterns, error) {
	if strings.TrimSpace(pattern) == "" {
		return nil, errors.New("it is empty, and would match any failure")
	}
	if err := pythonOnly(pattern); err != nil {
		return nil, err
	}
	// Parsed bare, so that an error quotes only what was written.
	_, err := syntax.Parse(pattern, syntax.Perl)
	if bad, ok := errors.AsType[*syntax.Error](err); ok {
		if bad.Code == syntax.ErrInvalidRepeatSize {
			return nil, fmt.Errorf("%s: %.80s; RE2 counts up to 1000, so for more write * or +", bad.Code, bad.Expr)
		}
		return nil, fmt.Errorf("%s: %.80s", bad.Code, bad.Expr)
	}
	re, err := regexp.Compile("(?i)" + pattern)
	if err != nil {
		return nil, err
	}
	return Patterns{re}, nil
}

// Index returns the place of the first pattern that is found in a message, or -1.
func (p Patterns) Index(message string) int {
	return slices.IndexFunc(p, func(re *regexp.Regexp) bool { return re.MatchString(message) })
}
