// Package version says which source the program was built from, as far as its build recorded that.
package version

import (
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"
	"time"
)

// release is set by deploy/release, as "VERSION,COMMIT,TIME". Go's own record
// would not do, since it makes none in a linked git worktree.
var release string

// Unknown is the version of a build that recorded none.
const Unknown = "unknown"

// The ways to build the program.
const (
	Release = "release" // by deploy/release
	Module  = "module"  // by go install, at a version
	Source  = "source"  // by go build or go run, in a checkout
)

// An Info describes a build.
type Info struct {
	Version    string    `json:"version"`
	Build      string    `json:"build"`
	Commit     string    `json:"commit,omitempty"`
	CommitTime time.Time `json:"commit_time,omitzero"`
	// Dirty says that the source differed from the commit. It is nil if the build did not record that.
	Dirty    *bool  `json:"dirty"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// Own describes the running program.
func Own() Info {
	recorded, ok := debug.ReadBuildInfo()
	if !ok {
		recorded = &debug.BuildInfo{}
	}
	info := describe(release, recorded)
	info.Go, info.Platform = runtime.Version(), runtime.GOOS+"/"+runtime.GOARCH
	return info
}

func describe(stamp string, recorded *debug.BuildInfo) Info {
	settings := make(map[string]string)
	for _, s := range recorded.Settings {
		settings[s.Key] = s.Value
	}
	info := Info{Version: recorded.Main.Version, Build: Source, Commit: settings["vcs.revision"]}
	info.CommitTime, _ = time.Parse(time.RFC3339, settings["vcs.time"]) // zero, if there is none
	switch stamped := strings.Split(stamp, ","); {
	case len(stamped) == 3:
		info = Info{Version: stamped[0], Build: Release, Commit: stamped[1], Dirty: new(strings.HasSuffix(stamped[0], "+dirty"))}
		info.CommitTime, _ = time.Parse(time.RFC3339, stamped[2])
	case recorded.Main.Replace != nil: // the version is that of the module which it replaces
		info.Version = ""
	case recorded.Main.Sum != "":
		info.Build, info.Dirty = Module, new(false)
		info.Commit, info.CommitTime = commitOf(info.Version)
	case info.Commit != "":
		info.Dirty = new(settings["vcs.modified"] == "true")
	}
	if info.Version == "" || info.Version == "(devel)" {
		info.Version = Unknown
	}
	return info
}

// commitOf reads the version that Go gives to a commit with no tag. A tag does not tell its commit.
func commitOf(version string) (commit string, at time.Time) {
	if pseudo := regexp.MustCompile(`[-.](\d{14})-([0-9a-f]{12})$`).FindStringSubmatch(version); pseudo != nil {
		at, _ = time.Parse("20060102150405", pseudo[1])
		return pseudo[2], at
	}
	return "", at
}
