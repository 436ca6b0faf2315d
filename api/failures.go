package api

import (
	"cmp"
	"strings"
	"time"
)

// A Trend is the failed runs over a span of time.
type Trend struct {
	From        time.Time    `json:"from"`
	StepSeconds int          `json:"step_seconds"`
	Steps       int          `json:"steps"`
	Counts      []TrendCount `json:"counts" nullable:"false"`
}

// A TrendCount is the runs that failed in one step, with one category and blame.
type TrendCount struct {
	Step     int    `json:"step" doc:"From 0."`
	Category string `json:"category"`
	Blame    string `json:"blame"`
	Runs     int    `json:"runs"`
}

// Faults sets workloads against nodes.
type Faults struct {
	Nodes       []FaultNode `json:"nodes" nullable:"false" doc:"Those with the most failures, and others for comparison, by name."`
	Workloads   []FaultRow  `json:"workloads" nullable:"false" doc:"The most failures first."`
	RunsPerNode int         `json:"runs_per_node" doc:"Only so many of each node's latest runs are counted."`
	OtherNodes  int         `json:"other_nodes" doc:"How many are left out."`
	OtherRows   int         `json:"other_workloads" doc:"How many are left out."`
}

// A Tally counts runs that have succeeded or failed.
type Tally struct {
	Runs   int `json:"runs"`
	Failed int `json:"failed"`
}

// A FaultNode is a column of Faults.
type FaultNode struct {
	Name  string `json:"name"`
	State string `json:"state" doc:"Empty if it has been removed."`
	Tally
}

// A FaultRow is a workload: the jobs of one user and name, a service's role, or what owns some pods.
type FaultRow struct {
	Kind string `json:"kind" doc:"job, service, vm or pod."`
	Name string `json:"name"`
	User string `json:"user,omitempty"`
	Tally
	Cells []Tally `json:"cells" nullable:"false" doc:"One for each of the nodes."`
}

// Suggestions are the failures that have no rule of their own, grouped by what they said.
type Suggestions struct {
	Failures int          `json:"failures" doc:"How many of the latest were read."`
	Withheld int          `json:"withheld" doc:"Of those, how many have output that the caller may not read, which was left out."`
	Groups   []Suggestion `json:"groups" nullable:"false" doc:"The most frequent first."`
}

// A Suggestion is a group of similar failures, with a rule that matches them all.
type Suggestion struct {
	Runs     int       `json:"runs"`
	Nodes    int       `json:"nodes"`
	Example  string    `json:"example" doc:"What the latest said."`
	Run      string    `json:"run" doc:"The latest."`
	LastSeen time.Time `json:"last_seen"`
	Category string    `json:"category" doc:"The name that the rule gives."`
	Rule     string    `json:"rule" doc:"YAML, for the list under errorCategories.categories. Empty if there is nothing to match."`
	Wordless bool      `json:"wordless,omitempty" doc:"They have only an exit code in common, so their rule belongs after the others."`
}

// A Draft is rules to try on history: a list of categories, or a whole site file.
type Draft struct {
	Name  string `json:"name,omitempty" doc:"What to call the file in messages."`
	File  []byte `json:"file"`
	Limit int    `json:"limit,omitempty" minimum:"0" maximum:"10000" doc:"How many of the latest failures to try. By default, 1000."`
}

// A Trial says what a draft would have made of the latest failures.
type Trial struct {
	Failures int       `json:"failures" doc:"How many it was tried on."`
	Withheld int       `json:"withheld" doc:"How many more were passed over, since the caller may not read their output."`
	Changes  []Relabel `json:"changes" nullable:"false" doc:"The most frequent first."`
	Shadowed []Relabel `json:"shadowed" nullable:"false" doc:"What the draft matches, and an earlier rule keeps."`
}

// A Relabel counts the failures that have one label under the rules in force, and another under a draft.
type Relabel struct {
	From    Label  `json:"from"`
	To      Label  `json:"to"`
	Runs    int    `json:"runs"`
	Run     string `json:"run" doc:"The latest."`
	Example string `json:"example" doc:"What that said."`
}

// A Label is what rules say of a failure.
type Label struct {
	Category    string `json:"category"`
	Subcategory string `json:"subcategory"`
	Blame       string `json:"blame"`
	MarkDown    bool   `json:"mark_down,omitempty" doc:"It holds the node."`
}

// String writes the label as "node/eviction (blame: platform)". Unknown blame is left out.
func (l Label) String() string {
	s := cmp.Or(strings.TrimSuffix(l.Category+"/"+l.Subcategory, "/"), "no category")
	switch {
	case l.MarkDown:
		return s + " (holds the node)"
	case l.Blame != "unknown":
		return s + " (blame: " + l.Blame + ")"
	}
	return s
}

// Changed counts the failures that would get another label.
func (t Trial) Changed() (runs int) {
	for _, c := range t.Changes {
		runs += c.Runs
	}
	return runs
}
