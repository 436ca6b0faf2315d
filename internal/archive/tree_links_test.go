package archive

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestWhatBecomesOfLinks(t *testing.T) {
	entries := []string{"c/9", "best -> c/9", "alias -> best", "latest -> c", "loop/self -> .", "broken/x -> y", "a -> b", "b -> a", "out -> /etc/passwd",
		"venv/cfg", "venv/python -> /bin/sh", "twice/one -> ../c", "twice/two -> ../c"}
	for _, tt := range []struct {
		patterns, want, leftOut, unmatched string
	}{
		{patterns: "best", want: "best=c/9"},
		{patterns: "alias", want: "alias=c/9"},
		{patterns: "alias best c", want: "alias->best best->c/9 c/9=c/9"},
		{patterns: "latest", want: "latest/9=c/9"},
		{patterns: "latest/* none", want: "latest/9=c/9", unmatched: "none"},
		{patterns: "**/9", want: "c/9=c/9"},
		{patterns: "broken", want: "broken/x->y"},
		{patterns: "broken/x", leftOut: "no file of the run"},
		{patterns: "a", leftOut: "no file of the run"},
		{patterns: "out", leftOut: "no file of the run"},
		{patterns: "loop/self", want: "loop/self/self->."},
		{patterns: "venv", want: "venv/cfg=venv/cfg"},
		{patterns: "twice", want: "twice/one/9=c/9 twice/two->one"},
	} {
		path := filepath.Join(t.TempDir(), "kept")
		kept := must(KeepFolder(path, Source{Root: folderOf(t, entries...)}, strings.Fields(tt.patterns), Limit{size: 1 << 20, entries: 100_000}))
		if tt.leftOut != "" {
			if !strings.Contains(kept.LeftOut, tt.leftOut) {
				t.Errorf("%s: %+v", tt.patterns, kept)
			}
			continue
		}
		to := folderOf(t)
		var got []string
		for _, name := range must(UnpackTree(bytes.NewReader(must(os.ReadFile(path))), to)) {
			if target, err := to.Readlink(name); err == nil {
				got = append(got, name+"->"+target)
			} else {
				got = append(got, name+"="+string(must(to.ReadFile(name))))
			}
		}
		slices.Sort(got)
		if strings.Join(got, " ") != tt.want || kept.LeftOut != "" || strings.Join(kept.Unmatched, " ") != tt.unmatched {
			t.Errorf("%s: kept %q, %+v", tt.patterns, got, kept)
		}
	}
}

func TestAnotherAccountsFolderIsListedOnlyIfItIsPublic(t *testing.T) {
	root := folderOf(t, "public/a", "private/inner/b", "link -> private/inner")
	for name, mode := range map[string]os.FileMode{".": 0o777, "public": 0o755, "private": 0o700, "private/inner": 0o755} {
		if err := root.Chmod(name, mode); err != nil {
			t.Fatal(err)
		}
	}
	other := uint32(os.Getuid() + 1)
	for pattern, want := range map[string]string{"public": `"public/a" cannot be read`, "private": `"private" cannot be read`, "link": `"link" is a link`} {
		kept := must(KeepFolder(filepath.Join(t.TempDir(), "kept"), Source{Root: root, Owner: &other}, Patterns{pattern}, roomy))
		if kept.Files != 0 || !strings.HasPrefix(kept.LeftOut, want) {
			t.Errorf("%s: %+v", pattern, kept)
		}
	}
}
