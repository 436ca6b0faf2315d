package api

// FileLimits bound a job's input, and what one run keeps. Sizes are counted before compression.
type FileLimits struct {
	MaxInputBytes  int64 `json:"max_input_bytes"`
	MaxOutputBytes int64 `json:"max_output_bytes"`
	MaxEntries     int   `json:"max_entries" doc:"Files, folders and links together."`
}

// Kept sums up what was kept of the files that a run left.
type Kept struct {
	Files   int    `json:"files"`
	Bytes   int64  `json:"bytes"`
	LeftOut string `json:"left_out,omitempty" doc:"What was to be kept and was not, and why."`
}
