package job

import (
	"fmt"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/retry"
	"github.com/ostler-fleet/ostler/internal/work/check"
)

const (
	// maxRules keeps a policy small, since each job stores a copy.
	maxRules = 200
	// maxCategory is the length in bytes of the longest category or subcategory that a run can have.
	maxCategory = 63
	maxFactor   = 1000
)

type checker struct{ check.Checker }

// CheckPolicy turns a retry policy as it was written into a Policy, or lists all that is wrong with it.
func CheckPolicy(in api.RetryPolicy) (retry.Policy, []fleet.Problem) {
	var c checker
	if problem, ok := retry.CheckName("name", in.Name); in.Name == "" {
		c.Fault("name", "the retry policy has no name", "give it one, as in: name: default")
	} else if !ok {
		c.Problems = append(c.Problems, problem)
	}
	if in.RetryLimit < 0 {
		c.Fault("retryLimit", fmt.Sprintf("retryLimit %d is negative", in.RetryLimit), "give the number of retries, or 0 for none")
	}
	p := retry.Policy{Name: in.Name, Limit: in.RetryLimit, Default: c.action("", "defaultAction", in.DefaultAction), Backoff: c.backoff(in.Backoff)}
	if len(in.Rules) > maxRules {
		c.Fault("rules", fmt.Sprintf("%d rules are over the limit of %d", len(in.Rules), maxRules), "leave the commonest action to defaultAction")
		return p, c.Problems
	}
	for i, r := range in.Rules {
		p.Rules = append(p.Rules, c.rule(fmt.Sprintf("rules[%d].", i), r))
	}
	return p, c.Problems
}

// action reads as Armada does: in any case, and by its name in their API too.
func (c *checker) action(at, key, text string) retry.Action {
	switch strings.TrimPrefix(strings.ToUpper(text), "RETRY_ACTION_") {
	case "RETRY":
		return retry.Retry
	case "FAIL":
		return retry.Fail
	case "":
		c.Fault(at+key, key+" is missing", fmt.Sprintf("write %[1]s: Retry or %[1]s: Fail", key))
	default:
		c.Fault(at+key, fmt.Sprintf("%s must be Retry or Fail, not %.80q", key, text), "Retry runs the task again, and Fail ends it")
	}
	return ""
}

func (c *checker) rule(at string, in api.RetryRule) retry.Rule {
	r := retry.Rule{
		Action: c.action(at, "action", in.Action), Category: in.OnCategory, Subcategory: in.OnSubcategory,
		Avoid: in.Mutate.Affinity.AvoidSameNode,
	}
	if in.OnCategory == "" {
		c.Fault(at+"onCategory", "the rule has no onCategory", "name a category, as in: onCategory: oom; defaultAction decides all others")
	}
	for _, name := range []struct{ key, text string }{{"onCategory", in.OnCategory}, {"onSubcategory", in.OnSubcategory}} {
		if len(name.text) > maxCategory {
			c.Fault(at+name.key, fmt.Sprintf("%s is longer than %d bytes, so it can never match", name.key, maxCategory), "write it as the site's rules do")
		}
	}
	if memory := in.Mutate.Resources.Memory; memory != nil {
		r.Memory = c.growth(at+"mutate.resources.memory", *memory)
	}
	return r
}

func (c *checker) growth(field string, in api.MemoryGrowth) retry.Growth {
	switch {
	case (in.Factor == 0) == (in.Static == ""):
		c.Fault(field+".factor", "memory needs exactly one of factor and static", "multiply it, as in factor: 1.5, or add to it, as in static: 512Mi")
	case in.Factor != 0 && !(1 < in.Factor && in.Factor <= maxFactor):
		c.Fault(field+".factor", fmt.Sprintf("factor must be above 1 and at most %d, not %v", maxFactor, in.Factor), "write 1.5 for half as much again")
	}
	return retry.Growth{Factor: in.Factor, Static: c.size(field, "static", in.Static), Max: c.size(field, "max", in.Max)}
}

func (c *checker) size(in, key, text string) fleet.Bytes {
	if text == "" {
		return 0
	}
	size, err := fleet.ParseBytes(text)
	if err != nil {
		c.Fault(in+"."+key, fmt.Sprintf("%s: %.200s", key, err), "write a size such as 512Mi or 2Gi")
	} else if size < check.MinMemory {
		c.Fault(in+"."+key, fmt.Sprintf("%s of %d bytes is too little to matter", key, size), "give it a unit, as in 512Mi; the least is 1Mi")
	}
	return size
}

// backoff lets a default give way, so that nobody is refused over a value that they did not write.
func (c *checker) backoff(in api.Backoff) retry.Backoff {
	initial, hasInitial := c.pause("backoff.initial", in.Initial)
	longest, hasMax := c.pause("backoff.max", in.Max)
	if !hasMax {
		longest = max(retry.DefaultMax, initial)
	}
	if !hasInitial {
		initial = min(retry.DefaultInitial, longest)
	}
	if initial > longest {
		c.Fault("backoff.max", "backoff.max is less than backoff.initial", "raise it, or lower backoff.initial")
	}
	return retry.Backoff{Initial: initial, Max: longest}
}

func (c *checker) pause(field, text string) (d time.Duration, given bool) {
	d, err := fleet.ParseDuration(text)
	if err != nil && text != "" {
		c.Fault(field, fmt.Sprintf("%s: %.200s", field, err), "write a duration such as 500ms, 30s or 5m, or 0 for no pause")
	}
	return d, err == nil
}
