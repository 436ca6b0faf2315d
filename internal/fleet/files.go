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

// Kept sums up what became of a run's files. Its JSON is a stored format.
type Kept struct {
	Files int   `json:"files,omitempty"` // and links. With none there is no archive.
	Size  Bytes `json:"size,omitempty"`
	// LeftOut says what was to be kept and was not, and why.
	LeftOut string `json:"left_out,omitempty"`
	// Undelivered is set when the cause of that is not the files themselves, but ostler's failure to move them.
	Undelivered bool `json:"undelivered,omitempty"`
	// Unmatched are the job's patterns that chose no file.
	Unmatched []string `json:"unmatched,omitempty"`
	// SkippedLinks names the links that lay in a chosen folder, and led to nothing of the run's.
	SkippedLinks string `json:"skipped_links,omitempty"`
	// Leftovers is set if the run left new or changed files that the server does not have.
	Leftovers *Leftovers `json:"leftovers,omitempty"`
}

// Leftovers sums up the new or changed files that a run left in its scratch folder, and that were not sent to the server.
type Leftovers struct {
	Files int   `json:"files,omitempty"` // and links
	Size  Bytes `json:"size,omitempty"`
	// Withheld counts the further files that hold one of the run's secrets, and cannot be fetched.
	Withheld int `json:"withheld,omitempty"`
	// ExcessFiles and ExcessSize are the part of Files and Size that is beyond the node's budget, and stays only in a folder that is retained.
	ExcessFiles int   `json:"excess_files,omitempty"`
	ExcessSize  Bytes `json:"excess_size,omitempty"`
}

// NoneKept is the Kept of a run whose files could not be moved to the server.
func NoneKept(why error) *Kept {
	return &Kept{LeftOut: fmt.Sprintf("all of its files: %.500s", why), Undelivered: true}
}

// Lost is NoneKept for a run whose leftovers are known. k may be nil.
func (k *Kept) Lost(why error) *Kept {
	lost := NoneKept(why)
	if k != nil {
		lost.Leftovers = k.Leftovers
	}
	return lost
}

// Incomplete reports whether something that was asked for has not reached the server. k may be nil.
func (k *Kept) Incomplete() bool { return k != nil && k.LeftOut != "" }

// HasLeftovers reports whether the run left files that can be fetched from its node. k may be nil.
func (k *Kept) HasLeftovers() bool { return k != nil && k.Leftovers != nil && k.Leftovers.Files > 0 }

// JudgeFiles returns the outcome as a failure if its work succeeded, and the files that were asked for did not all arrive.
func (o Outcome) JudgeFiles() Outcome {
	if o.State() != Succeeded || !o.Kept.Incomplete() {
		return o
	}
	o.Internal = OutputIncomplete
	if o.Kept.Undelivered {
		o.Internal = OutputUndelivered
	}
	o.Evidence.Message = "exited with code 0, but did not keep: " + o.Kept.LeftOut
	return o
}
