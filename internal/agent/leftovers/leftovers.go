// Package leftovers keeps track of the new or changed files that a run leaves in its scratch folder.
//
// When the run ends, its keeper writes a list of them where the run's account cannot reach.
// From then on the list says what may be fetched, and what stays when the rest of the folder is removed.
package leftovers

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// block is about the least room that a file or a folder takes, so that a budget in bytes bounds their number too.
const block = 4 * fleet.KiB

// statBlock is the unit in which stat counts a file's blocks.
const statBlock = 512

// A List is the new or changed files and links of one scratch folder.
type List struct {
	Files []File `json:"files"`
	// Workdir is the folder in it that had the job's input, if there was one.
	Workdir string `json:"workdir,omitempty"`
	// Owner, unless nil, is the account that the run had. No other's files may be read.
	Owner *uint32 `json:"owner,omitempty"`
	// Pruned is set once the folder has nothing else, and none of the files that were sent.
	Pruned bool `json:"pruned,omitempty"`
}

// A File is one of a run's files or links.
type File struct {
	Path   []byte      `json:"path"` // It is not a string, which JSON would spoil unless it is UTF-8.
	Size   fleet.Bytes `json:"size"`
	Room   fleet.Bytes `json:"room"`             // Room is what it takes on the disk, which for a sparse file is less than its size.
	Excess bool        `json:"excess,omitempty"` // It does not fit in the budget, and so stays only in a folder that is retained.
	Sent   bool        `json:"sent,omitempty"`   // It was asked for, and so goes to the server.
}

// Fit marks the largest of the files that were not sent as excess, until the rest fit in a node's budget.
func (l List) Fit(budget fleet.Bytes) {
	room := l.Room()
	if room <= budget {
		return
	}
	slices.SortStableFunc(l.Files, func(a, b File) int { return cmp.Compare(b.Room, a.Room) })
	for i := range l.Files {
		if f := &l.Files[i]; !f.Sent && room > budget {
			f.Excess = true
			room -= f.Room
		}
	}
}

// Summary sums up the files that were not sent.
func (l List) Summary() fleet.Leftovers {
	var summary fleet.Leftovers
	for _, f := range l.Files {
		if !f.Sent {
			summary.Files++
			summary.Size += f.Size
		}
		if f.Excess {
			summary.ExcessFiles++
			summary.ExcessSize += f.Size
		}
	}
	return summary
}

// Room returns how much of the node's budget the files take that are to stay.
func (l List) Room() fleet.Bytes {
	room := block
	for _, f := range l.Files {
		if !f.Sent && !f.Excess {
			room += f.Room
		}
	}
	return room
}

// Lists is the folder that has a back end's lists, each named by its run.
type Lists string

// ListsBeside returns the lists of the back end that keeps its runs' output in a folder.
func ListsBeside(outputRoot string) Lists {
	return Lists(filepath.Join(filepath.Dir(outputRoot), "leftovers"))
}

func (ls Lists) path(run string) string { return filepath.Join(string(ls), run) }

// Write stores a run's list. Like the run's own files, it is not flushed to the disk.
func (ls Lists) Write(run string, l List) error {
	data, err := json.Marshal(l)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(string(ls), 0o700); err != nil {
		return err
	}
	draft := ls.path(run) + ".new"
	if err := os.WriteFile(draft, data, 0o600); err != nil {
		_ = os.Remove(draft)
		return err
	}
	return os.Rename(draft, ls.path(run))
}

// Read returns a run's list. Its error is fs.ErrNotExist if there is none.
func (ls Lists) Read(run string) (List, error) {
	var l List
	data, err := os.ReadFile(ls.path(run))
	if err != nil {
		return l, err
	}
	err = json.Unmarshal(data, &l)
	return l, err
}

// Remove removes a run's list, if it has one.
func (ls Lists) Remove(run string) { _ = syscall.Unlink(ls.path(run)) }

// Sweep removes the lists that are not needed, as when a reboot has emptied the folder that had the scratch folders.
func (ls Lists) Sweep(needed func(run string) bool) {
	entries, _ := os.ReadDir(string(ls))
	for _, e := range entries {
		if !needed(strings.TrimSuffix(e.Name(), ".new")) {
			ls.Remove(e.Name())
		}
	}
}
