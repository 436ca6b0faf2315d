package api

// A RetryPolicy says which failed tasks are run again. The keys are those of
// its file, which are Armada's, with backoff and a memory's max added.
type RetryPolicy struct {
	Name          string      `json:"name"`
	RetryLimit    int         `json:"retryLimit" required:"false" doc:"Retries of one task, so 3 allows 4 runs."`
	DefaultAction string      `json:"defaultAction" example:"Fail" doc:"Retry or Fail, when no rule matches."`
	Backoff       Backoff     `json:"backoff,omitzero"`
	Rules         []RetryRule `json:"rules" required:"false" doc:"The first that matches decides."`
}

// A Backoff is the pause before a retry, which doubles each time.
type Backoff struct {
	Initial string `json:"initial,omitempty" example:"1s"`
	Max     string `json:"max,omitempty" example:"5m"`
}

// A RetryRule decides the failures of one category.
type RetryRule struct {
	Action        string   `json:"action" example:"Retry" doc:"Retry or Fail."`
	OnCategory    string   `json:"onCategory" example:"oom"`
	OnSubcategory string   `json:"onSubcategory,omitempty" doc:"By default, any."`
	Mutate        Mutation `json:"mutate,omitzero"`
}

// A Mutation says how a retry differs from the run that failed.
type Mutation struct {
	Affinity  Affinity       `json:"affinity,omitzero"`
	Resources ResourceGrowth `json:"resources,omitzero"`
}

// Affinity says where a retry may go.
type Affinity struct {
	AvoidSameNode bool `json:"avoidSameNode,omitempty" doc:"Keep off the nodes that the task has tried."`
}

// ResourceGrowth says what a retry is given more of.
type ResourceGrowth struct {
	Memory *MemoryGrowth `json:"memory,omitempty"`
}

// MemoryGrowth raises a retry's memory. Exactly one of Factor and Static is set.
type MemoryGrowth struct {
	Factor float64 `json:"factor,omitempty" example:"1.5" doc:"Multiplies it."`
	Static string  `json:"static,omitempty" example:"512Mi" doc:"Is added to it."`
	Max    string  `json:"max,omitempty" example:"16Gi" doc:"The ceiling. By default, 8 times what the job asked for."`
}
