package sacct

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/internal/policy/audit"
)

// A meaning is what a row says of its nodes.
type meaning int

const (
	success meaning = iota + 1
	failure         // that may have been their fault
	neutral
	unfinished
	step
)

// states has Slurm's job states, by name and by code. A job that ran out of
// time or memory is neutral: that is nearly always its own doing.
var states = func() map[string]meaning {
	states := make(map[string]meaning)
	for m, names := range map[meaning]string{
		success: "COMPLETED CD",
		failure: "FAILED F NODE_FAIL NF BOOT_FAIL BF",
		neutral: "CANCELLED CA TIMEOUT TO OUT_OF_MEMORY OOM PREEMPTED PR DEADLINE DL REQUEUED RQ RESIZING RS REVOKED RV " +
			"REQUEUE_HOLD RH REQUEUE_FED RF RESV_DEL_HOLD RD SPECIAL_EXIT SE",
		unfinished: "PENDING PD RUNNING R SUSPENDED S COMPLETING CG CONFIGURING CF SIGNALING SI STAGE_OUT SO STOPPED ST",
	} {
		for name := range strings.FieldsSeq(names) {
			states[name] = m
		}
	}
	return states
}()

// A row is one record. Only a success or a failure has a Run.
type row struct {
	audit.Run
	meaning meaning
}

// A flaw says why some cells are no row. The zero flaw is none.
type flaw struct {
	reason string // completes the sentence "the line has ..."
	text   string // the cell at fault, if it is one cell
}

func (f flaw) orElse(line string) string { return cmp.Or(f.text, line) }

const (
	tooLong    = "more than 1 MiB of text"
	tooFew     = "too few fields"
	tooMany    = "too many fields"
	strayText  = "stray text, perhaps the rest of a job's name"
	badState   = "an unknown state"
	badTime    = "an unreadable time"
	noEnd      = "no end time"
	badNodes   = "an unreadable node list"
	wrongCount = "a node list that disagrees with NNodes"
	badName    = "a line end in a job id, user, partition or cluster"
	cutShort   = "a field that was cut short"
)

func (l layout) row(clock *Clock) (r row, bad flaw) {
	if r.meaning = l.meaning(); r.meaning == 0 {
		return r, flaw{badState, l.get(state)}
	}
	r.ID = cmp.Or(l.get(jobID), l.get(jobIDRaw))
	r.Task, r.Owner, r.Work = r.ID, cmp.Or(l.get(user), l.get(uid)), l.get(jobName)
	r.Cluster, r.Class, r.Failed = l.get(cluster), l.get(partition), r.meaning == failure
	for _, name := range [...]string{r.ID, r.Owner, r.Cluster, r.Class} {
		if strings.Contains(name, "\n") {
			return r, flaw{badName, name}
		}
	}
	// Without an id, a step shows by its name or by having no user.
	if strings.Contains(r.ID, ".") || r.ID == "" && r.Owner == "" && (l.has(user) || r.Work == "batch" || r.Work == "extern") {
		r.meaning = step
	}
	if r.meaning > failure {
		_, bad = l.time(end, clock)
		return r, bad
	}

	if l.spans != nil {
		for _, c := range [...]column{jobID, jobIDRaw, cluster, submit, start, end, nodeList} {
			if text := l.get(c); strings.HasSuffix(text, "+") {
				return r, flaw{cutShort, text}
			}
		}
	}
	if bad = l.times(&r.Run, clock); bad.reason != "" {
		return r, bad
	}
	if strings.EqualFold(l.get(nodeList), "None assigned") {
		return row{meaning: neutral}, flaw{}
	}
	r.Nodes, bad = l.nodes(r.Failed)
	return r, bad
}

// meaning returns what the state means, or zero.
func (l layout) meaning() meaning {
	word, _, _ := strings.Cut(strings.ToUpper(l.get(state)), " ") // as in "CANCELLED by 0"
	stem, cut := strings.CutSuffix(word, "+")
	if m := states[stem]; m != 0 || !cut {
		return m
	}
	// What is left of a state in fixed width will do if it can mean only one thing.
	var found meaning
	for name, m := range states {
		if strings.HasPrefix(name, stem) {
			if found != 0 && found != m {
				return 0
			}
			found = m
		}
	}
	return found
}

func (l layout) times(r *audit.Run, clock *Clock) (bad flaw) {
	if r.Ended, bad = l.time(end, clock); r.Ended.IsZero() {
		return cmp.Or(bad, flaw{reason: noEnd})
	}
	if r.Submitted, bad = l.time(submit, clock); bad.reason != "" {
		return bad
	}
	if r.Started, bad = l.time(start, clock); r.Started.IsZero() {
		r.Started = r.Ended.Add(-parseElapsed(cmp.Or(l.get(elapsedRaw), l.get(elapsed))))
	}
	if r.Started.After(r.Ended) || !audit.Plausible(r.Started) { // as when the clocks go back
		r.Started = r.Ended
	}
	return bad
}

// time returns a column's time, which is zero if it is unset.
func (l layout) time(c column, clock *Clock) (time.Time, flaw) {
	text := l.get(c)
	if text == "" || text == "0" || strings.EqualFold(text, "Unknown") || strings.EqualFold(text, "None") {
		return time.Time{}, flaw{}
	}
	t, ok := clock.Parse(text)
	if !ok {
		return time.Time{}, flaw{badTime, text}
	}
	return t, flaw{}
}

// nodes returns the nodes that a run tells of: the one that Slurm says failed it, or else all.
func (l layout) nodes(failed bool) (audit.NodeList, flaw) {
	list := audit.NodeList(l.get(nodeList))
	count := list.Count()
	if count == 0 {
		return "", flaw{badNodes, string(list)}
	}
	// A large count is rounded, as 1.50K, and so checks nothing.
	text := l.get(nNodes)
	if stated, err := strconv.ParseFloat(text, 64); text != "" && !strings.HasSuffix(text, "K") && (err != nil || stated != float64(count)) {
		return "", flaw{wrongCount, string(list)}
	}
	if culprit := l.get(failedNode); failed && culprit != "" && slices.Contains(list.Names(), culprit) {
		return audit.NodeList(culprit), flaw{}
	}
	return list, flaw{}
}

// parseElapsed reads seconds, or [[D-]HH:]MM:SS. It returns zero for anything else.
func parseElapsed(text string) (total time.Duration) {
	units := []time.Duration{time.Second, time.Minute, time.Hour, 24 * time.Hour}
	whole, _, _ := strings.Cut(text, ".")
	for _, part := range slices.Backward(strings.Split(strings.Replace(whole, "-", ":", 1), ":")) {
		n, err := strconv.ParseUint(part, 10, 32)
		if err != nil || len(units) == 0 {
			return 0
		}
		total, units = total+time.Duration(n)*units[0], units[1:]
	}
	return max(total, 0)
}
