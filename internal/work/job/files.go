package job

import (
	"fmt"
	"path"
	"path/filepath"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/work/check"
)

// Each of a run's files is tried against every pattern.
const maxPatterns, maxPattern = 100, 1000

// checkFiles checks the keys input and outputPaths, and returns nil if the job has neither.
func checkFiles(c *check.Checker, in api.JobSpec) *fleet.Files {
	if in.Input == "" && len(in.OutputPaths) == 0 {
		return nil
	}
	switch {
	case in.Nodes != nil:
		c.Fault("nodes", "a job that takes whole nodes has no input or outputPaths", "have its steps leave their files in $OSTLER_ARCHIVE")
	case in.Input != "" && in.Workdir != "":
		c.Fault("workdir", "the job has a workdir, and an input, which becomes its working folder", "keep one of the two")
	case in.Image != "" && in.Workdir != "":
		c.Fault("workdir", "a pod keeps files only from the working folder that ostler gives it", "leave workdir out, and have the command write to /ostler/work")
	case in.Input != "" && !fleet.IsChecksum(in.Input):
		c.Fault("input", fmt.Sprintf("input %.80q is not the checksum of an archive", in.Input), "send the folder to POST /inputs as a gzipped tar, and give the checksum that it answers")
	case len(in.OutputPaths) > maxPatterns:
		c.Fault("outputPaths", fmt.Sprintf("the job has %d output paths, and the limit is %d", len(in.OutputPaths), maxPatterns), "name their folders, or use * and **")
	}
	files := &fleet.Files{Input: in.Input}
	for i, pattern := range in.OutputPaths {
		field := fmt.Sprintf("outputPaths[%d]", i)
		switch c.Text(field, pattern); {
		case !filepath.IsLocal(pattern):
			c.Fault(field, fmt.Sprintf("the output path %.80q is not within the working folder", pattern), "give it relative to that folder, as in reports/*.xml")
		case len(pattern) > maxPattern || !doublestar.ValidatePattern(pattern):
			c.Fault(field, fmt.Sprintf("the output path %.80q is not a pattern of up to %d bytes", pattern, maxPattern), `close each [ and {, or put \ before it`)
		}
		files.Outputs = append(files.Outputs, path.Clean(pattern))
	}
	return files
}

// fileProblems lists what keeps an owner's job from having its files. It changes nothing.
func fileProblems(tx *control.Tx, owner string, spec Spec) []fleet.Problem {
	if !spec.Files.HasInput() {
		return nil
	}
	allowed, err := store.MayUseInput(tx.SQL, spec.Files.Input, owner, tx.Now)
	if tx.SQL.Fail(err); allowed {
		return nil
	}
	return []fleet.Problem{{Field: "input", Cause: fmt.Sprintf("the server has no input %.12s from %s", spec.Files.Input, owner), Remedy: "give the folder itself, which is then sent"}}
}

// keepFiles notes that a job which has just been recorded needs its input.
func keepFiles(tx *control.Tx, j *Job) {
	if j.Spec.Files.HasInput() {
		tx.SQL.NeedInput(j.ID, j.Spec.Files.Input)
	}
}
