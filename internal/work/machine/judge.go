package machine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/evidence/ansible"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/blame"
)

// maxMessage keeps a hold's reason to what a table can show.
const maxMessage = 900

// Judge marks nodes down for an ended step, in both of the site's ways. It is
// part of the commit that ends the step, so no release can come before it.
// It returns the targets of which the step is evidence.
func Judge(tx *control.Tx, run *fleet.Run, o fleet.Outcome) []string {
	switch run.Step {
	case StepReimage:
		judgeReimage(tx, run, o)
	case StepPower:
		exit, _ := o.Evidence.Decisive()
		if n, _ := tx.Node(tx.Operation(run.Operation).Steps[0].Subject); n != nil && run.State == fleet.Succeeded && strings.TrimSpace(exit.Message) == powerOff {
			tx.PoweredOff(n, run)
		}
	case StepPlaybook, StepCommand:
		return judgeLog(tx, run, o.FailureLog)
	}
	return run.Targets
}

// judgeLog reads the failure log whatever the exit code, since a playbook may rescue a failure that shows a node broken.
func judgeLog(tx *control.Tx, run *fleet.Run, data []byte) []string {
	if len(data) == 0 {
		return run.Targets
	}
	names, classes := make(map[string][]string), make(map[string]bool)
	for _, name := range run.Targets {
		n, _ := tx.Node(name) // an operation's nodes cannot be removed
		names[name], classes[n.ResourceClass] = []string{name, address(n)}, true
	}
	log := ansible.Read(data)
	for class := range classes {
		for _, m := range log.Match(tx.Site().Lab.Patterns[class]) {
			name, _ := ansible.Target(m.Host, names)
			if n, _ := tx.Node(name); n != nil && n.ResourceClass == class {
				reason := "ansible failure: " + strings.ToValidUTF8(m.Message[:min(len(m.Message), maxMessage)], "")
				tx.Condemn(n, run.Step, fleet.HeldByPattern, reason, patternLimit(tx, class))
				if run.State == fleet.Failed {
					run.Label.Blame, run.BlamedBy = fleet.BlameNode, fleet.ByVerdict
				}
			}
		}
	}
	if log.Damage != nil {
		tx.Emit(fleet.Event{Kind: "run.damaged", Work: run.Work, Run: run.ID, Message: "its Ansible failure log is damaged, and what could be read of it counts: " + log.Damage.Error()})
	}
	if run.State != fleet.Failed {
		return run.Targets
	}

	var failed []string
	for _, f := range log.Failures() {
		if name, ok := ansible.Target(f.Host, names); ok && !slices.Contains(failed, name) {
			failed = append(failed, name)
		}
	}
	if failed == nil {
		return run.Targets
	}
	// A playbook that fails on every target says more of itself than of them.
	for _, name := range failed {
		if n, _ := tx.Node(name); len(n.Holds) == 0 && n.Standing().Doubt.Step != run.Step && (len(failed) < len(run.Targets) || len(failed) == 1) {
			tx.Doubt(n, run.Step, "a playbook of job "+fleet.ShortID(run.Work)+" failed on it")
		}
	}
	return failed
}

func patternLimit(tx *control.Tx, class string) string {
	limit, held := tx.Site().Lab.PatternLimit, 0
	for n := range tx.Nodes() {
		if n.ResourceClass == class && n.HeldBy(fleet.HeldByPattern) {
			held++
		}
	}
	if limit == 0 || held < limit {
		return ""
	}
	return fmt.Sprintf("patterns already hold %d of its class, which is disable_targets.limit", held)
}

// imaging returns the nodes of a class that are in service, and one more, with their records.
func imaging(s *control.State, with *control.Node) (nodes []*control.Node, records blame.Imaging) {
	for n := range s.Nodes() {
		if n == with || n.ResourceClass == with.ResourceClass && len(n.Holds) == 0 {
			nodes, records = append(nodes, n), append(records, n.Standing().Reimages)
		}
	}
	return nodes, records
}

// Outage reports whether reimaging has been failing throughout a node's class.
func Outage(s *control.State, n *control.Node) bool {
	_, records := imaging(s, n)
	return records.Outage()
}

// exitUsage is EX_USAGE, by which a reimage command says that it has no such OS or version.
const exitUsage = 64

// BadRequest reports whether a reimage failed for what it was asked to install, which no other node would mend.
func BadRequest(run *fleet.Run) bool { return run.ExitCode != nil && *run.ExitCode == exitUsage }

func judgeReimage(tx *control.Tx, run *fleet.Run, o fleet.Outcome) {
	target, _ := tx.Node(run.Targets[0])
	limit := tx.Site().Lab.ReimageFailures
	nodes, before := imaging(tx.State, target)
	was := make(map[*control.Node]blame.Reimages)
	for i, n := range nodes {
		was[n] = before[i]
	}
	switch {
	case run.State == fleet.Succeeded:
		for n, r := range was {
			if n == target && len(r.Runs()) > 0 {
				tx.SetReimages(n, blame.Reimages{})
			} else if len(r.Pending) > 0 {
				tx.SetReimages(n, r.Witnessed(before.Outage(), limit))
			}
		}
		if before.Outage() {
			tx.Emit(fleet.Event{Kind: "reimage.recovered", Node: target.Name, Message: "reimaging works again in class " + target.ResourceClass})
		}
	case run.State != fleet.Failed || o.Internal != "" || run.Label.Blame == fleet.BlamePlatform:
		return // the runner's trouble is not the target's
	case BadRequest(run):
		run.Label.Blame, run.BlamedBy = fleet.BlameJob, fleet.ByRule
		return
	default:
		// A reimage that times out has failed, whatever a timeout says of a job.
		if run.Label.Blame == fleet.BlameJob {
			run.Label.Blame, run.BlamedBy = fleet.BlameUnknown, ""
		}
		tx.SetReimages(target, target.Standing().Reimages.Failed(run.ID, limit))
		if len(was[target].Runs()) < limit { // beyond that, it says why it has not been held
			tx.Doubt(target, StepReimage, "its last reimage failed")
		}
	}

	nodes, after := imaging(tx.State, target)
	if after.Outage() && !before.Outage() {
		tx.Emit(fleet.Event{Kind: "reimage.outage", Message: "reimaging fails throughout class " + target.ResourceClass + ", so no node is blamed, and jobs back off"})
	}
	for i, n := range nodes {
		switch r := after[i]; {
		case after.Outage() && len(r.Pending) > 0 && (n == target || !before.Outage()):
			tx.Doubt(n, "", "")
			tx.Revise(run, r.Pending, fleet.BlamePlatform)
		case after.Condemns(r, limit) && (n == target || len(was[n].Pending) > 0 && len(r.Pending) == 0):
			tx.Condemn(n, StepReimage, fleet.HeldByReimage, fmt.Sprintf("reimage failed %d times", limit), tx.Brake(n))
			tx.Revise(run, r.Runs(), fleet.BlameNode)
		}
	}
}
