package fleet

// Files are what a run is sent, and what of its own is kept.
type Files struct {
	Input   string   `json:"input,omitempty"`   // the checksum of an archive, which becomes its working folder
	Outputs []string `json:"outputs,omitempty"` // patterns
}
