package retry

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A Failure is a failed run, with what its task has used so far.
type Failure struct {
	Label   fleet.Label
	Retries int             // that a policy has granted the task
	Request fleet.Resources // of the run that failed
	// Asked is the memory that the job asked for, before any retry raised it.
	// The default ceiling is measured from it or, if it is zero, from Request.
	Asked fleet.Bytes
}

// A Decision says whether a task is run again, and how.
type Decision struct {
	Retry  bool
	Ruled  bool   // a rule matched, so the policy speaks of this very failure
	Reason string // why, or why not

	Request fleet.Resources // of the next run
	Avoid   bool            // it goes to no node that the task has tried
	Delay   time.Duration

	Denial Denial // unless Retry
}

// A Denial says in a word why a policy grants no retry. The words are those of Armada's metrics, where it has one.
type Denial string

// The grounds for a denial.
const (
	ByRule        Denial = "fail_rule"
	ByDefault     Denial = "fail_default"
	PolicyLimit   Denial = "fail_policy_limit"
	GlobalLimit   Denial = "fail_global_limit"
	MemoryCeiling Denial = "fail_memory_ceiling"
	Unschedulable Denial = "retry_unschedulable" // it would, and no node can fit the retry
)

// Decide applies a policy to a failure. maxRetries is the site's bound on every policy.
func Decide(p Policy, maxRetries int, f Failure) Decision {
	rule, d := Rule{Action: p.Default}, Decision{Request: f.Request, Reason: "no rule matched, and the default action is " + string(p.Default)}
	if i := slices.IndexFunc(p.Rules, f.matches); i >= 0 {
		rule, d.Ruled = p.Rules[i], true
		d.Reason = fmt.Sprintf("rule %d says %s", i, rule.Action)
	}
	// Neither silence nor preemption says anything of the task's memory, or of its node.
	if f.leaseExpired() || f.Label.Category == fleet.CategoryPreemption {
		rule.Avoid, rule.Memory = false, Growth{}
	}
	memory, stuck := rule.Memory.raise(f)

	switch {
	case f.Label.Category == fleet.CategoryPreemption && d.Ruled && rule.Action == Retry && maxRetries > 0: // it uses up no retry, so it needs none
		d.Retry, d.Delay = true, p.Backoff.after(f.Retries)
	case f.Retries >= maxRetries:
		d.Denial, d.Reason = GlobalLimit, fmt.Sprintf("global max retries exceeded (%d/%d)", f.Retries, maxRetries)
	case rule.Action != Retry && d.Ruled:
		d.Denial = ByRule
	case rule.Action != Retry:
		d.Denial = ByDefault
	case f.Retries >= p.Limit:
		d.Denial, d.Reason = PolicyLimit, fmt.Sprintf("policy retry limit exceeded (%d/%d)", f.Retries, p.Limit)
	case stuck:
		d.Denial, d.Reason = MemoryCeiling, fmt.Sprintf("memory ceiling reached at %s", memory)
	default:
		d.Retry, d.Avoid, d.Delay, d.Request.Memory = true, rule.Avoid, p.Backoff.after(f.Retries), memory
		d.Reason += fmt.Sprintf(" (%d/%d)", f.Retries+1, min(p.Limit, maxRetries))
	}
	return d
}

func (f Failure) matches(r Rule) bool {
	return r.Category == f.Label.Category && (r.Subcategory == "" || r.Subcategory == f.Label.Subcategory)
}

func (f Failure) leaseExpired() bool {
	return f.Label.Category == fleet.CategoryInternal && f.Label.Subcategory == string(fleet.LeaseExpired)
}

// raise returns the memory for a retry. stuck is set if the rule's cure is
// more memory, and there is no more to give.
func (g Growth) raise(f Failure) (memory fleet.Bytes, stuck bool) {
	had := f.Request.Memory
	if g == (Growth{}) || had == 0 {
		return had, false
	}
	ceiling := cmp.Or(g.Max, DefaultCeiling*cmp.Or(f.Asked, had))
	if had >= ceiling {
		return had, true
	}
	step := g.Static
	if g.Factor > 1 {
		// It is bounded while still a float, which cannot overflow.
		step = max(fleet.Bytes(min(math.Round(float64(had)*(g.Factor-1)), float64(ceiling))), 1)
	}
	return min(had+step, ceiling), false
}

// after returns the pause before a retry that follows so many others.
func (b Backoff) after(retries int) time.Duration {
	if b.Initial > b.Max>>retries {
		return b.Max
	}
	return b.Initial << retries
}

// FinalMessage is what a task says when its policy grants no retry: why not,
// and then its last run's message.
func FinalMessage(f Failure, d Decision, message string) string {
	text := "Retry policy: " + d.Reason
	if f.leaseExpired() {
		text = "Lease expired and not retried by policy: " + d.Reason
	}
	if message == "" {
		return text
	}
	return text + "\n\n" + message
}
