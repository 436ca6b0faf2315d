package fleet

import (
	"fmt"
	"strings"
)

// Files are what a run is sent, and what of its own is kept.
type Files struct {
	Input   string   `json:"input,omitempty"`   // the checksum of an archive, which becomes its working folder
	Outputs []string `json:"outputs,omitempty"` // patterns
}

// HasInput reports whether there is an input. f may be nil.
func (f *Files) HasInput() bool { return f != nil && f.Input != "" }

// HasOutputs reports whether anything is to be kept. f may be nil.
func (f *Files) HasOutputs() bool { return f != nil && len(f.Outputs) > 0 }

// IsChecksum reports whether text has the form of a SHA-256.
func IsChecksum(text string) bool {
	return len(text) == 64 && strings.Trim(text, "0123456789abcdef") == ""
}

// FileLimits bound an input, and what one run keeps. Sizes are counted before compression.
type FileLimits struct {
	MaxInput   Bytes `json:"maxInput"`
	MaxOutput  Bytes `json:"maxOutput"`
	MaxEntries int   `json:"maxEntries"` // files, folders and links
}

// Kept sums up what was kept of a run's files. Its JSON is a stored format.
type Kept struct {
	Files int   `json:"files,omitempty"` // and links. With none there is no archive.
	Size  Bytes `json:"size,omitempty"`
	// LeftOut says what was to be kept and was not, and why.
	LeftOut string `json:"left_out,omitempty"`
}

// NoneKept is the Kept of a run whose files are all lost.
func NoneKept(why error) *Kept { return &Kept{LeftOut: fmt.Sprintf("all of its files: %.500s", why)} }
