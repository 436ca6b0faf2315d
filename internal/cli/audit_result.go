package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/internal/policy/audit"
)

// An auditResult is what audit prints.
type auditResult struct {
	MarkedDown []auditMark    `json:"marked_down"`
	HeldBack   []auditVerdict `json:"held_back"`
	Since      time.Time      `json:"since,omitzero"`
	Earlier    int            `json:"earlier,omitempty"` // verdicts that Since leaves out

	Runs       int           `json:"runs"`
	Failed     int           `json:"failed"`
	Duplicates int           `json:"duplicates"`
	Skipped    int           `json:"skipped"`
	Nodes      int           `json:"nodes"`
	From       time.Time     `json:"from,omitzero"`
	To         time.Time     `json:"to,omitzero"`
	Files      []auditedFile `json:"files"`

	severalClusters bool
}

type auditVerdict struct {
	Node    string    `json:"node"`
	Cluster string    `json:"cluster,omitempty"`
	At      time.Time `json:"at"`
	Until   time.Time `json:"until,omitzero"`
	Reason  string    `json:"reason"`
	Runs    []string  `json:"runs"`
}

type auditMark struct {
	auditVerdict
	Spared    int `json:"spared"`
	Displaced int `json:"displaced"`
}

type auditedFile struct {
	Name       string      `json:"name"`
	Runs       int         `json:"runs"`
	Neutral    int         `json:"neutral"`
	Unfinished int         `json:"unfinished"`
	Steps      int         `json:"steps"`
	Skipped    []auditSkip `json:"skipped"`
	Lacks      []string    `json:"lacks"`

	forgeable string // how a user could have written some of its runs, if one could
}

type auditSkip struct {
	Reason    string `json:"reason"`
	Count     int    `json:"count"`
	FirstLine int    `json:"first_line,omitempty"`
	Example   string `json:"example"`
}

func newAuditedFile(name string, t audit.Tally) auditedFile {
	f := auditedFile{name, t.Runs, t.Neutral, t.Unfinished, t.Steps, []auditSkip{}, append([]string{}, t.Lacks...), t.Forgeable}
	for _, s := range t.Skipped {
		f.Skipped = append(f.Skipped, auditSkip(s))
	}
	return f
}

func newAuditResult(report audit.Report, files []auditedFile, since time.Time) auditResult {
	r := auditResult{
		MarkedDown: []auditMark{}, HeldBack: []auditVerdict{}, Since: since.UTC(),
		Runs: report.Runs, Failed: report.Failed, Duplicates: report.Duplicates, Nodes: report.Nodes,
		From: report.From, To: report.To, Files: files, severalClusters: report.Clusters > 1,
	}
	for i, v := range slices.Concat(report.MarkedDown, report.HeldBack) {
		verdict := auditVerdict{v.Node, v.Cluster, v.At, v.Until, v.Reason, append([]string{}, v.Runs...)}
		switch {
		case v.At.Before(since):
			r.Earlier++
		case i < len(report.MarkedDown):
			r.MarkedDown = append(r.MarkedDown, auditMark{verdict, v.Spared, v.Displaced})
		default:
			r.HeldBack = append(r.HeldBack, verdict)
		}
	}
	for _, f := range files {
		for _, s := range f.Skipped {
			r.Skipped += s.Count
		}
	}
	return r
}

func someRuns(runs []string, most int) string {
	if len(runs) <= most+1 {
		return strings.Join(runs, " ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(runs[:most], " "), len(runs)-most)
}

func (r auditResult) write(w io.Writer, zone *time.Location) {
	when := func(t time.Time) string { return t.In(zone).Format(time.DateTime + " MST") }
	open := func(v auditVerdict, what string) table {
		name := v.Node
		if r.severalClusters && v.Cluster != "" {
			name += " on " + v.Cluster
		}
		fmt.Fprintf(w, "%s %s at %s\n", line(name), what, when(v.At))
		t := newTable(w)
		t.field("  why", "it "+v.Reason)
		t.field("  runs", someRuns(v.Runs, 10))
		return t
	}
	for _, m := range r.MarkedDown {
		t := open(m.auditVerdict, "would have been marked down")
		if m.Until.IsZero() {
			t.field("  until", "the history ends, with no sign that it works again")
		} else {
			t.field("  until", fmt.Sprintf("%s (%s), when it was seen to work again", when(m.Until), took(m.At, m.Until)))
		}
		t.field("  spared", fmt.Sprintf("%s that failed on it meanwhile; %d succeeded", count(m.Spared, "job"), m.Displaced))
		t.end()
		fmt.Fprintln(w)
	}
	for _, v := range r.HeldBack {
		t := open(v, "was convicted, but held back by the brake,")
		if !v.Until.IsZero() {
			t.field("  until", when(v.Until))
		}
		t.end()
		fmt.Fprintln(w)
	}

	t := newTable(w)
	t.field("Replayed", fmt.Sprintf("%s on %s, of which %d failed", count(r.Runs, "run"), count(r.Nodes, "node"), r.Failed))
	if r.Runs > 0 {
		t.field("Period", when(r.From)+" to "+when(r.To))
	}
	t.field("Left out", r.leftOut())
	if !r.Since.IsZero() {
		t.field("Since", fmt.Sprintf("%s, which hides %s", when(r.Since), count(r.Earlier, "earlier verdict")))
	}
	t.field("Result", r.headline())
	t.end()
}

func (r auditResult) leftOut() string {
	var neutral, unfinished, steps int
	for _, f := range r.Files {
		neutral, unfinished, steps = neutral+f.Neutral, unfinished+f.Unfinished, steps+f.Steps
	}
	parts := []string{
		fmt.Sprint(neutral, " neutral (such as cancelled)"), fmt.Sprint(unfinished, " unfinished"),
		count(steps, "step"), count(r.Duplicates, "duplicate"), fmt.Sprint(r.Skipped, " unreadable"),
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return strings.HasPrefix(part, "0 ") }), ", ")
}

func (r auditResult) headline() string {
	nodes, spared := make(map[[2]string]bool), 0
	for _, m := range r.MarkedDown {
		nodes[[2]string{m.Cluster, m.Node}] = true
		spared += m.Spared
	}
	text := "no node would have been marked down"
	if len(nodes) > 0 {
		text = fmt.Sprintf("%s would have been marked down, sparing up to %s", count(len(nodes), "node"), count(spared, "job"))
	}
	if len(r.HeldBack) > 0 {
		text += "; the brake held back " + count(len(r.HeldBack), "verdict")
	}
	return text
}
