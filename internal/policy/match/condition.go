package match

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A condition is what a flavor asks of one capability.
type condition struct{ operator, operand string }

// operators are Nova's. Each comes before those that it begins with.
var operators = []string{"<all-in>", "<in>", "<or>", "s==", "s!=", "s<=", "s>=", "s<", "s>", "==", "!=", "<=", ">=", "=", "<", ">"}

func parseCondition(text string) condition {
	for _, operator := range operators {
		if operand, found := strings.CutPrefix(text, operator); found {
			return condition{operator, strings.TrimSpace(operand)}
		}
	}
	return condition{operand: text}
}

// CheckCondition refuses a condition on a capability that cannot be read.
func CheckCondition(text string) error {
	c := parseCondition(text)
	if strings.Trim(c.operand, ", ") == "" {
		return fmt.Errorf("%.80q has no value", text)
	}
	if _, ok := number(c.operand); !ok && c.numeric() {
		return fmt.Errorf("%s compares numbers, and %.80q is not one", c.operator, c.operand)
	}
	return nil
}

func (c condition) numeric() bool { return c.operator != "" && strings.Trim(c.operator, "=!<>") == "" }

// metBy reports whether a capability's values meet the condition. They are
// what the node can do, so one is enough unless several are asked for.
func (c condition) metBy(values []string) bool {
	switch c.operator {
	case "":
		for rest, more := c.operand, true; more; {
			var want string
			if want, rest, more = strings.Cut(rest, ","); !slices.Contains(values, strings.TrimSpace(want)) {
				return false
			}
		}
		return true
	case "<all-in>":
		for want := range strings.FieldsSeq(c.operand) {
			if !slices.Contains(values, want) {
				return false
			}
		}
		return true
	case "<or>":
		for want := range strings.SplitSeq(c.operand, "<or>") {
			if slices.Contains(values, strings.TrimSpace(want)) {
				return true
			}
		}
		return false
	}
	return slices.ContainsFunc(values, c.holds)
}

func (c condition) holds(value string) bool {
	if c.operator == "<in>" {
		return strings.Contains(value, c.operand)
	}
	order := strings.Compare(value, c.operand)
	if c.numeric() {
		has, known := number(value)
		want, _ := number(c.operand)
		if order = cmp.Compare(has, want); !known {
			return false
		}
	}
	switch strings.TrimPrefix(c.operator, "s") {
	case "==":
		return order == 0
	case "!=":
		return order != 0
	case "<":
		return order < 0
	case "<=":
		return order <= 0
	case ">":
		return order > 0
	}
	return order >= 0 // to Nova, a lone = is also "at least"
}
