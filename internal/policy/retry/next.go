package retry

import (
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// maxGivenBack bounds the runs that cost a task nothing. A task that breaks
// whatever it runs on would otherwise go round the fleet.
const maxGivenBack = 2

// Terms are the ways in which a task may be run again.
type Terms struct {
	Policy     *Policy
	MaxRetries int
	Asked      fleet.Bytes // the job's own memory request
	GiveBack   bool
	// Lost is set if the last run was lost with its machine, and its task is safe to start again.
	Lost    bool
	Opinion OpinionTerms
}

// A Plan says how a task is run again. Its JSON is a stored format.
type Plan struct {
	Cause   fleet.Cause     `json:"cause"` // empty if it is not
	Request fleet.Resources `json:"request,omitzero"`
	Avoid   []string        `json:"avoid,omitempty"`
	Delay   time.Duration   `json:"delay,omitempty"`
	Reason  string          `json:"reason"`
	Patient bool            `json:"patient,omitempty"` // A patient second opinion waits for a node for as long as that takes.
	Denial  Denial          `json:"-"`                 // its policy's, if it is not run again
}

// Next decides what follows a task's runs, which have all failed or been preempted. If nothing
// does, it returns the task's last word. It depends on the runs alone, so it
// can be asked again when their blame changes.
func Next(runs []fleet.Run, t Terms) (plan Plan, message string) {
	var tried []string
	var excused []bool
	var retries, givenBack, lost int
	for i, run := range runs {
		excused = append(excused, t.GiveBack && run.Returned == "" && run.Label.Blame == fleet.BlameNode && givenBack < maxGivenBack)
		if excused[i] {
			givenBack++
		}
		if i > 0 && run.Cause == fleet.ByPolicy && !excused[i-1] && runs[i-1].State != fleet.Preempted {
			retries++
		}
		if run.Cause == fleet.AfterLoss {
			lost++
		}
		if !slices.Contains(tried, run.Node) {
			tried = append(tried, run.Node)
		}
	}
	last := runs[len(runs)-1]
	if excused[len(runs)-1] {
		return Plan{Cause: fleet.GivenBack, Request: last.Request, Avoid: tried, Reason: "node " + last.Node + " was at fault"}, ""
	}
	// The fallback is what follows if no policy speaks of the failure.
	fallback := Opinion(runs, t.Opinion)
	if t.Lost && lost < MaxLost {
		fallback = Plan{Cause: fleet.AfterLoss, Request: last.Request, Reason: "it was lost with node " + last.Node}
	}
	if fallback.Cause != "" {
		fallback.Avoid = tried
	}
	if t.Policy == nil {
		return fallback, last.Message
	}

	failure := Failure{Label: last.Label, Retries: retries, Request: last.Request, Asked: t.Asked}
	d := Decide(*t.Policy, t.MaxRetries, failure)
	switch {
	case d.Retry:
		plan = Plan{Cause: fleet.ByPolicy, Request: d.Request, Delay: d.Delay, Reason: "policy " + t.Policy.Name + ": " + d.Reason}
		// The first retry of an unexplained failure goes to another node, and so serves as its second opinion.
		unexplained := t.Opinion
		unexplained.Asked = true
		if d.Avoid || Opinion(runs, unexplained).Cause != "" {
			plan.Avoid = tried
		}
		return plan, ""
	case fallback.Cause != "" && !d.Ruled: // A rule that names the category is the site's last word on it.
		return fallback, ""
	}
	return Plan{Denial: d.Denial}, FinalMessage(failure, d, last.Message)
}

// openNodes returns the nodes of the failures that no rule or verdict has settled.
func openNodes(runs []fleet.Run) (nodes []string) {
	for _, run := range runs {
		if run.BlameIsOpen() && !slices.Contains(nodes, run.Node) {
			nodes = append(nodes, run.Node)
		}
	}
	return nodes
}

// OpenBlame returns the blame for those of a task's failures that no rule or
// verdict has settled. They are the job's if the task has failed so on two
// nodes, or if the job's second opinions have shown that it fails everywhere.
func OpenBlame(runs []fleet.Run, failsEverywhere bool) fleet.Blame {
	if failsEverywhere || len(openNodes(runs)) > 1 {
		return fleet.BlameJob
	}
	return fleet.BlameUnknown
}
