package fleet

import (
	"regexp"
	"strings"
)

// MaxNameLength is the length of the longest host name.
const MaxNameLength = 253

var nameSyntax = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.@-]*$`)

// CheckName refuses a name for a node or a user that would not be safe in a
// URL, a path and a shell alike. what says which it is.
func CheckName(what, name string) error {
	if len(name) > MaxNameLength || !nameSyntax.MatchString(name) {
		return Refuse(Invalid, "%.80q cannot be a %s's name", name, what).
			Try("use up to %d letters, digits and the marks _ . @ -, starting with a letter or a digit", MaxNameLength)
	}
	return nil
}

// VariableName returns a name as it stands in the name of an environment variable.
func VariableName(name string) string {
	return strings.ToUpper(strings.NewReplacer("-", "_", ".", "_", "/", "_").Replace(name))
}

// CompareNames orders names as people do, with node2 before node10.
func CompareNames(a, b string) int {
	const digits = "0123456789"
	for x, y := a, b; x != "" && y != ""; {
		n, m := len(x)-len(strings.TrimLeft(x, digits)), len(y)-len(strings.TrimLeft(y, digits))
		if n == 0 || m == 0 {
			n, m = 1, 1
		} else if n != m {
			return n - m
		}
		if order := strings.Compare(x[:n], y[:m]); order != 0 {
			return order
		}
		x, y = x[n:], y[m:]
	}
	return len(a) - len(b)
}

// ShortIDLength is enough of an id for people to tell it from others, and to name it.
const ShortIDLength = 8

// ShortID is the start of an id, as tables show it.
func ShortID(id string) string { return id[:min(len(id), ShortIDLength)] }
