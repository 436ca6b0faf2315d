package version

import (
	"runtime/debug"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestDescribe(t *testing.T) {
	const commit, when, pseudo = "0123456789abcdef0123456789abcdef01234567", "2026-03-04T05:06:07Z", "v1.2.1-0.20260304050607-0123456789ab"
	at := time.Date(2026, 3, 4, 5, 6, 7, 0, time.UTC)
	git := func(modified string) []debug.BuildSetting {
		return []debug.BuildSetting{{Key: "vcs.revision", Value: commit}, {Key: "vcs.time", Value: when}, {Key: "vcs.modified", Value: modified}}
	}
	clean, dirty := new(false), new(true)
	for _, tt := range []struct {
		name, stamp string
		main        debug.Module
		settings    []debug.BuildSetting
		want        Info
	}{
		{"installed at a tag", "", debug.Module{Version: "v1.2.0", Sum: "h1:x"}, nil, Info{Version: "v1.2.0", Build: Module, Dirty: clean}},
		{"installed at a commit", "", debug.Module{Version: pseudo, Sum: "h1:x"}, nil, Info{Version: pseudo, Build: Module, Commit: commit[:12], CommitTime: at, Dirty: clean}},
		{"a clean checkout", "", debug.Module{Version: pseudo}, git("false"), Info{Version: pseudo, Build: Source, Commit: commit, CommitTime: at, Dirty: clean}},
		{"a changed checkout", "", debug.Module{Version: "v1.2.0+dirty"}, git("true"), Info{Version: "v1.2.0+dirty", Build: Source, Commit: commit, CommitTime: at, Dirty: dirty}},
		{"no record of git", "", debug.Module{Version: "(devel)"}, nil, Info{Version: Unknown, Build: Source}},
		{"no record at all", "", debug.Module{}, nil, Info{Version: Unknown, Build: Source}},
		{"replaced in another module", "", debug.Module{Version: "v1.2.0", Replace: &debug.Module{Path: "../ostler"}}, nil, Info{Version: Unknown, Build: Source}},
		{"a release", "v1.2.0," + commit + "," + when, debug.Module{Version: "(devel)"}, nil, Info{Version: "v1.2.0", Build: Release, Commit: commit, CommitTime: at, Dirty: clean}},
		{"a release of changed source", "v1.2.0+dirty," + commit + "," + when, debug.Module{}, nil, Info{Version: "v1.2.0+dirty", Build: Release, Commit: commit, CommitTime: at, Dirty: dirty}},
	} {
		if diff := cmp.Diff(tt.want, describe(tt.stamp, &debug.BuildInfo{Main: tt.main, Settings: tt.settings})); diff != "" {
			t.Errorf("%s (-want +got):\n%s", tt.name, diff)
		}
	}
}
