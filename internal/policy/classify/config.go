package classify

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A Config is the errorCategories section of a site file.
type Config struct {
	Enabled *bool `json:"enabled"` // true unless set
	// The defaults label what no rule matches. Each is "unknown" unless set,
	// and may be set to nothing.
	DefaultCategory    *string    `json:"defaultCategory"`
	DefaultSubcategory *string    `json:"defaultSubcategory"`
	Categories         []Category `json:"categories"`
}

// A Category is a name, and the rules that give it.
type Category struct {
	Name     string       `json:"name"`
	Action   fleet.Action `json:"action"`
	Blame    fleet.Blame  `json:"blame"`
	MarkDown bool         `json:"markDown"`
	Rules    []Rule       `json:"rules"`
}

// A Rule has exactly one matcher, and says what a match adds to its category.
type Rule struct {
	OnConditions         []string   `json:"onConditions"`
	OnExitCodes          *ExitCodes `json:"onExitCodes"`
	OnSignals            []string   `json:"onSignals"`
	OnTerminationMessage *Pattern   `json:"onTerminationMessage"`
	OnOutput             *Pattern   `json:"onOutput"`
	OnPodError           *Pattern   `json:"onPodError"`
	OnPodEvents          *Events    `json:"onPodEvents"`

	ContainerName string      `json:"containerName"`
	Subcategory   string      `json:"subcategory"`
	Hint          string      `json:"hint"`
	Blame         fleet.Blame `json:"blame"`    // overrides the category's
	MarkDown      *bool       `json:"markDown"` // likewise
}

// ExitCodes matches a failed container whose exit code is In, or NotIn, the values.
type ExitCodes struct {
	Operator string `json:"operator"`
	Values   []int  `json:"values"`
}

// A Pattern matches text that is not empty and holds a match of an RE2 expression.
type Pattern struct {
	Pattern string `json:"pattern"`
}

// Events matches a pod event that has the type, the message and, if one is set, the reason.
type Events struct {
	Type   string `json:"type"`
	Reason string `json:"reason"`
	Regexp string `json:"regexp"`
}

const (
	unknown = "unknown"
	maxName = 63 // bytes
)

// New returns the classifier for a configuration, or else all its problems.
// Each names its field, as "categories[0].rules[1].onConditions[0]".
func New(cfg Config) (*Classifier, []fleet.Problem) {
	c := &Classifier{fallback: fleet.Label{Action: fleet.Retain, Blame: fleet.BlameUnknown}}
	if cfg.Enabled != nil && !*cfg.Enabled {
		return c, nil // unchecked, so that a site can always switch its rules off
	}

	var problems []fleet.Problem
	top := scope{problems: &problems, sieve: &sieve{ids: make(map[string]int)}}
	c.fallback.Category = *cmp.Or(cfg.DefaultCategory, new(unknown))
	c.fallback.Subcategory = *cmp.Or(cfg.DefaultSubcategory, new(unknown))
	top.at("defaultCategory").checkCategoryName("defaultCategory", c.fallback.Category)
	top.at("defaultSubcategory").checkLength("defaultSubcategory", c.fallback.Subcategory)

	named := make(map[string]bool)
	for i, category := range cfg.Categories {
		s := top.at("categories").item(i)
		switch name := s.at("name"); {
		case category.Name == "":
			name.refuse("give it one, as in: name: oom", "category %d has no name", i)
		case named[category.Name]:
			name.refuse("rename one of the two, or put their rules together", "duplicate category name %q", category.Name)
		default:
			name.checkCategoryName("category name", category.Name)
		}
		named[category.Name] = true
		c.rules = append(c.rules, category.compile(s)...)
	}
	if len(problems) > 0 {
		return nil, problems
	}
	top.sieve.finish()
	c.categories = len(cfg.Categories)
	return c, nil
}

func (c Category) compile(s scope) []rule {
	s.subject = fmt.Sprintf("category %q", c.Name)
	if c.Action != "" && c.Action != fleet.Retain && c.Action != fleet.Delete {
		s.at("action").refuse("Retain keeps what a failed run leaves, and Delete removes it",
			"action must be Retain or Delete, not %q", c.Action)
	}
	s.at("blame").checkBlame(c.Blame)
	if c.MarkDown {
		s.at("blame").checkMarkDown(c.Blame, "remove one of the two")
	}
	if len(c.Rules) == 0 {
		s.at("rules").refuse("add a rule, or remove the category", "it has no rules")
	}

	rules := make([]rule, len(c.Rules))
	for i, r := range c.Rules {
		s := s.at("rules").item(i)
		s.subject += fmt.Sprintf(" rule %d", i)
		s.at("subcategory").checkLength("subcategory", r.Subcategory)
		s.at("blame").checkBlame(r.Blame)
		blame, markDown := c.verdict(r, s)
		m := r.matcher(s)
		rules[i] = rule{m.matches, fleet.Label{
			Category:    c.Name,
			Subcategory: r.Subcategory,
			Hint:        r.Hint,
			Action:      cmp.Or(c.Action, fleet.Retain),
			Blame:       blame,
			MarkDown:    markDown,
			Rule:        s.subject + ": " + m.key + " " + m.terms,
		}}
	}
	return rules
}

// verdict returns whom one of the category's rules blames, and whether it marks the node down.
func (c Category) verdict(r Rule, s scope) (blame fleet.Blame, markDown bool) {
	if !*cmp.Or(r.MarkDown, &c.MarkDown) {
		return cmp.Or(r.Blame, c.Blame, fleet.BlameUnknown), false
	}
	if r.Blame != "" {
		s.at("blame").checkMarkDown(r.Blame, "remove the rule's blame, or give the rule markDown: false")
	} else if !c.MarkDown {
		s.at("markDown").checkMarkDown(c.Blame, "give the rule blame: node, which overrides its category's")
	}
	return fleet.BlameNode, true
}

// A scope is a part of a configuration whose problems are being collected.
type scope struct {
	field    string // for programs, as "categories[0].rules[1]"
	subject  string // for people, as `category "oom" rule 1`
	problems *[]fleet.Problem
	sieve    *sieve
}

func (s scope) at(key string) scope {
	s.field = strings.TrimPrefix(s.field+"."+key, ".")
	return s
}

func (s scope) item(i int) scope {
	s.field += fmt.Sprintf("[%d]", i)
	return s
}

func (s scope) refuse(remedy, format string, args ...any) {
	cause := fmt.Sprintf(format, args...)
	if s.subject != "" {
		cause = s.subject + ": " + cause
	}
	*s.problems = append(*s.problems, fleet.Problem{Field: s.field, Cause: cause, Remedy: remedy})
}

func (s scope) checkCategoryName(what, name string) {
	if name == fleet.CategoryInternal || name == fleet.CategoryPreemption {
		s.refuse("choose another name", "%s %q is reserved for categories that ostler sets", what, name)
	}
	s.checkLength(what, name)
}

func (s scope) checkLength(what, name string) {
	if len(name) > maxName {
		s.refuse("shorten it; a hint has room for the rest", "%s is %d bytes long, and the limit is %d", what, len(name), maxName)
	}
}

func (s scope) checkMarkDown(b fleet.Blame, remedy string) {
	if b == fleet.BlameJob || b == fleet.BlamePlatform || b == fleet.BlameUnknown {
		s.refuse(remedy, "markDown blames the node, but blame is %s", b)
	}
}

func (s scope) checkBlame(b fleet.Blame) {
	switch b {
	case "", fleet.BlameJob, fleet.BlameNode, fleet.BlamePlatform, fleet.BlameUnknown:
	default:
		s.refuse("leave it out if the evidence does not tell", "blame must be job, node, platform or unknown, not %q", b)
	}
}
