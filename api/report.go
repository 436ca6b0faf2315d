package api

import "time"

// A Report is a job that another scheduler has run on leased nodes.
type Report struct {
	Name      string    `json:"name" doc:"Its batch and its id there, with a slash between."`
	Status    string    `json:"status" doc:"queued, waiting, running, pass, fail, dead or unknown."`
	Reason    string    `json:"reason,omitempty" doc:"Why it failed."`
	Owner     string    `json:"owner" doc:"As that scheduler names them."`
	Reporter  string    `json:"reporter" doc:"The user whose nodes it had."`
	Nodes     []string  `json:"nodes" nullable:"false"`
	Run       string    `json:"run,omitempty" doc:"The run that it became when it ended."`
	PostedAt  time.Time `json:"posted_at"`
	UpdatedAt time.Time `json:"updated_at"`
}
