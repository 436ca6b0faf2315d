package api

// FileLimits bound a job's input, and what one run keeps. Sizes are counted before compression.
type FileLimits struct {
	MaxInputBytes  int64 `json:"max_input_bytes"`
	MaxOutputBytes int64 `json:"max_output_bytes"`
	MaxEntries     int   `json:"max_entries" doc:"Files, folders and links together."`
}

// Kept sums up what was kept of the files that a run left.
type Kept struct {
	Files        int        `json:"files"`
	Bytes        int64      `json:"bytes"`
	LeftOut      string     `json:"left_out,omitempty" doc:"What was to be kept and was not, and why."`
	Unmatched    []string   `json:"unmatched,omitempty" doc:"The job's output paths that matched no file."`
	SkippedLinks string     `json:"skipped_links,omitempty" doc:"The links in the kept folders that were left out, since they lead outside the run."`
	Leftovers    *Leftovers `json:"leftovers,omitempty" doc:"What it left on its node besides."`
}

// Leftovers sums up the new or changed files that a run left on its node, and that were not sent back.
type Leftovers struct {
	Files       int   `json:"files"`
	Bytes       int64 `json:"bytes"`
	Withheld    int   `json:"withheld,omitempty" doc:"How many further files hold one of the run's secrets, and cannot be fetched."`
	ExcessFiles int   `json:"excess_files,omitempty" doc:"How many of the files are beyond retention.maxLeftovers, and so stay only if the run failed."`
	ExcessBytes int64 `json:"excess_bytes,omitempty"`
}
