package job

import (
	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/work/check"
)

// checkFiles checks the keys input and outputPaths, and returns nil if the job has neither.
func checkFiles(_ *check.Checker, in api.JobSpec) *fleet.Files {
	if in.Input == "" && len(in.OutputPaths) == 0 {
		return nil
	}
	return &fleet.Files{Input: in.Input, Outputs: in.OutputPaths}
}

// fileProblems lists what keeps an owner's job from having its files. It changes nothing.
func fileProblems(*control.Tx, string, Spec) []fleet.Problem { return nil }

// keepFiles notes that a job which has just been recorded needs its input.
func keepFiles(*control.Tx, *Job) {}
