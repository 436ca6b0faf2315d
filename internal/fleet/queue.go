package fleet

// DefaultQueue takes the jobs that name no other. It is also the name of their priority class.
const DefaultQueue = "default"

// A Queue is one party to the sharing of the fleet. Its JSON is a stored format.
type Queue struct {
	Name   string  `json:"name"`
	Weight float64 `json:"weight"`
	// MaxRuns and Max bound what its open runs have together. Zero is no bound.
	MaxRuns     int       `json:"max_runs,omitempty"`
	Max         Resources `json:"max,omitzero"`
	Members     []string  `json:"members,omitempty"` // with none, anybody may submit to it
	RetryPolicy string    `json:"retry_policy,omitempty"`
	// PriorityClasses are those that its members may use, besides any that is no more urgent than the default.
	PriorityClasses []string `json:"priority_classes,omitempty"`
}

// A PriorityClass says how urgent a job is, and whether its runs may be stopped for others'. Its JSON is a stored format.
type PriorityClass struct {
	Name        string `json:"name"`
	Priority    int    `json:"priority"`
	Preemptible bool   `json:"preemptible"`
}

// A Preemption is why a run's resources were given to other work.
type Preemption string

// The kinds of preemption.
const (
	ForFairShare Preemption = "fairshare"
	ForUrgency   Preemption = "urgency"
)

// Label returns the label of a preempted run, which blames nobody.
func (p Preemption) Label() Label {
	return Label{Category: CategoryPreemption, Subcategory: string(p), Action: Delete, Hint: "Submit it again, or use a priority class that is not preemptible."}
}
