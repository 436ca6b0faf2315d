package match

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

var termSyntax = regexp.MustCompile(`^(!?)\s*([^\s!=<>]+)\s*(?:(==|=|!=|>=|<=|>|<)\s*(.*))?$`)

// ParseSelector reads terms such as "class=gpu,cpus>=16,ssd,!slow" as a flavor that has no size, and the text for its name.
func ParseSelector(text string) (*fleet.Flavor, error) {
	f := &fleet.Flavor{Name: text, Capabilities: make(map[string]string)}
	for term := range strings.SplitSeq(text, ",") {
		m := termSyntax.FindStringSubmatch(strings.TrimSpace(term))
		if m == nil || m[1] != "" && m[3] != "" {
			return nil, fmt.Errorf("%.80q is not a term", term)
		}
		name, operator, value := m[2], m[3], m[4]
		switch operator {
		case "":
			if m[1] == "" {
				f.RequiredTraits = append(f.RequiredTraits, name)
			} else {
				f.ForbiddenTraits = append(f.ForbiddenTraits, name)
			}
			continue
		case "=", "==":
			operator = "s=="
		case "!=":
			operator = "s!="
		}
		if _, twice := f.Capabilities[name]; twice {
			return nil, fmt.Errorf("%.80s has two terms", name)
		}
		f.Capabilities[name] = operator + " " + value
		if value == "" {
			return nil, fmt.Errorf("%.80q has no value", term)
		} else if err := CheckCondition(f.Capabilities[name]); err != nil {
			return nil, err
		}
	}
	return f, nil
}

// label returns one of a Kubernetes node's labels.
func label(n *fleet.Node, name string) string {
	for line := range strings.SplitSeq(n.Facts.Labels, "\n") {
		if key, value, _ := strings.Cut(line, "="); key == name {
			return value
		}
	}
	return ""
}
