package retry

import (
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

const (
	// maxGivenBack bounds the runs that cost a task nothing. A task that breaks
	// whatever it runs on would otherwise go round the fleet.
	maxGivenBack = 2
	// MaxFailedOpinions is how many of a job's second opinions may fail in a row before they stop.
	MaxFailedOpinions = 10
)

// Terms are the ways in which a task may be run again.
type Terms struct {
	Policy     *Policy
	MaxRetries int
	Asked      fleet.Bytes // the job's own memory request
	GiveBack   bool
	Opinion    bool
}

// A Plan says how a task is run again. Its JSON is a stored format.
type Plan struct {
	Cause   fleet.Cause     `json:"cause"` // empty if it is not
	Request fleet.Resources `json:"request,omitzero"`
	Avoid   []string        `json:"avoid,omitempty"`
	Delay   time.Duration   `json:"delay,omitempty"`
	Reason  string          `json:"reason"`
	Denial  Denial          `json:"-"` // its policy's, if it is not run again
}

// Next decides what follows a task's runs, which have all failed or been preempted. If nothing
// does, it returns the task's last word. It depends on the runs alone, so it
// can be asked again when their blame changes.
func Next(runs []fleet.Run, t Terms) (plan Plan, message string) {
	var tried []string
	var excused []bool
	retries, givenBack := 0, 0
	for i, run := range runs {
		excused = append(excused, t.GiveBack && run.Returned == "" && run.Label.Blame == fleet.BlameNode && givenBack < maxGivenBack)
		if excused[i] {
			givenBack++
		}
		if i > 0 && run.Cause == fleet.ByPolicy && !excused[i-1] && runs[i-1].State != fleet.Preempted {
			retries++
		}
		if !slices.Contains(tried, run.Node) {
			tried = append(tried, run.Node)
		}
	}
	last := runs[len(runs)-1]
	if excused[len(runs)-1] {
		return Plan{Cause: fleet.GivenBack, Request: last.Request, Avoid: tried, Reason: "node " + last.Node + " was at fault"}, ""
	}
	wantsOpinion := t.Opinion && last.BlameIsOpen() && len(openNodes(runs)) == 1
	message = last.Message
	if t.Policy != nil {
		failure := Failure{Label: last.Label, Retries: retries, Request: last.Request, Asked: t.Asked}
		d := Decide(*t.Policy, t.MaxRetries, failure)
		if d.Retry {
			plan = Plan{Cause: fleet.ByPolicy, Request: d.Request, Delay: d.Delay, Reason: "policy " + t.Policy.Name + ": " + d.Reason}
			if d.Avoid || wantsOpinion { // the retry serves as the second opinion too
				plan.Avoid = tried
			}
			return plan, ""
		}
		// A rule that names the category is the site's last word on it.
		plan.Denial = d.Denial
		message, wantsOpinion = FinalMessage(failure, d, message), wantsOpinion && !d.Ruled
	}
	if wantsOpinion {
		return Plan{Cause: fleet.SecondOpinion, Request: last.Request, Avoid: tried, Reason: "its blame is unknown"}, ""
	}
	return plan, message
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
