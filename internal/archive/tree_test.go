package archive

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

var roomy = Limit{size: 100, entries: 20, setting: "the setting"}

// folderOf makes files, and links from "name -> target".
func folderOf(t *testing.T, entries ...string) *os.Root {
	root, err := os.OpenRoot(t.TempDir())
	for _, e := range entries {
		name, target, isLink := strings.Cut(e, " -> ")
		if err = errors.Join(err, root.MkdirAll(filepath.Dir(name), 0o755)); isLink {
			err = errors.Join(err, root.Symlink(target, name))
		} else {
			err = errors.Join(err, root.WriteFile(name, []byte(name), 0o644))
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { root.Close() })
	return root
}

// tarOf is folderOf for an archive that nothing has checked.
func tarOf(entries ...string) []byte {
	var plain bytes.Buffer
	w := tar.NewWriter(&plain)
	for _, e := range entries {
		h := &tar.Header{Typeflag: tar.TypeReg, Name: e, Mode: 0o644}
		if name, target, found := strings.Cut(e, " -> "); found {
			h = &tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}
		} else if name, target, found := strings.Cut(e, " => "); found {
			h = &tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: target}
		}
		_ = w.WriteHeader(h)
	}
	_ = w.Close()
	return plain.Bytes()
}

func zipped(plain []byte) *bytes.Buffer {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(plain)
	_ = w.Close()
	return &out
}

func TestAnInputIsTheSameUntilItChanges(t *testing.T) {
	from := folderOf(t, "bin/run", "d/e/up -> ../../bin/run", "caf\xe9")
	var first, second bytes.Buffer
	if err := errors.Join(from.Chmod("bin/run", 0o750|fs.ModeSetuid), from.Mkdir("empty", 0o555), syscall.Mkfifo(from.Name()+"/pipe", 0o600),
		PackInput(t.Context(), &first, from, roomy), from.Chtimes("bin/run", time.Unix(5, 0), time.Time{}), PackInput(t.Context(), &second, from, roomy)); err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(first.Bytes(), second.Bytes()) {
		t.Error("to read a file has changed the archive")
	}
	to := folderOf(t)
	if names, err := UnpackTree(&first, to); err != nil || !slices.Equal(names, []string{"bin/run", "caf\xe9", "d/e/up"}) {
		t.Fatal(names, err)
	}
	for name, want := range map[string]fs.FileMode{"d/e/up": 0o750, "empty": fs.ModeDir | 0o755} {
		if info, err := to.Stat(name); err != nil || info.Mode() != want {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
}

func TestNothingLeadsOutOfATree(t *testing.T) {
	for want, archives := range map[string][][]string{
		"is not within":    {{"../x"}, {"/x"}, {"a/../../x"}},
		"may lead outside": {{"a -> /etc"}, {"a -> .."}, {"d/a -> ../../x"}, {"here -> .", "a -> here/.."}},
		"is beneath":       {{"here -> .", "here/a -> .."}, {"a -> b", "a/x"}},
		"is there twice":   {{"a -> b", "a"}},
		"is not a plain":   {{"a", "b => a"}},
	} {
		for _, entries := range archives {
			_, unpacking := UnpackTree(zipped(tarOf(entries...)), folderOf(t))
			for _, err := range []error{CheckTree(zipped(tarOf(entries...)), roomy), unpacking} {
				if err == nil || !strings.Contains(err.Error(), want) {
					t.Errorf("%q: %v, want %q", entries, err, want)
				}
			}
		}
	}
	to := folderOf(t, "d -> .", "victim", "f -> victim")
	_, err := UnpackTree(zipped(tarOf("d/up -> ..", "f")), to)
	victim, _ := to.ReadFile("victim")
	if info, _ := to.Lstat("d"); err != nil || !info.IsDir() || string(victim) != "victim" {
		t.Errorf("links that were there have been followed: %v", err)
	}
	whole := zipped(tarOf("a")).Bytes()
	if CheckTree(bytes.NewReader(whole[:len(whole)-1]), roomy) == nil {
		t.Error("an archive that was cut short passed")
	}
}

func TestWhatIsKept(t *testing.T) {
	entries := []string{"a.xml", "b.txt", "r/c.xml", "r/deep/d.xml", "r/to -> c.xml", "z/out -> /etc"}
	for _, tt := range []struct {
		patterns      Patterns
		limit         Limit
		want, leftOut string
	}{
		{Patterns{"*.xml"}, roomy, "a.xml", ""},
		{Patterns{"**/*.xml"}, roomy, "a.xml r/c.xml r/deep/d.xml", ""},
		{Patterns{"r", "r/c.xml"}, roomy, "r/c.xml r/deep/d.xml r/to", ""},
		{Patterns{"*/deep", "{b,q/x}.txt"}, roomy, "b.txt r/deep/d.xml", ""},
		{Patterns{"nothing", "z/out/passwd"}, roomy, "", ""},
		{Patterns{"z", "a.xml"}, roomy, "a.xml", `"z/out" is a link to "/etc"`},
		{Patterns{"."}, Limit{size: 100, entries: 1}, "a.xml", "limit of 1 files and folders (files.maxEntries); and "},
	} {
		path := filepath.Join(t.TempDir(), "kept")
		check := func(kept *fleet.Kept, err error) {
			var names []string
			if data, missing := os.ReadFile(path); missing == nil && err == nil {
				names, err = UnpackTree(bytes.NewReader(data), folderOf(t))
			}
			if err != nil || strings.Join(names, " ") != tt.want || kept.Files != len(names) || !strings.Contains(kept.LeftOut+kept.SkippedLinks, tt.leftOut) || (tt.leftOut == "") != (kept.LeftOut+kept.SkippedLinks == "") {
				t.Errorf("%q kept %q, %+v, %v", tt.patterns, names, kept, err)
			}
		}
		check(KeepFolder(path, Source{Root: folderOf(t, entries...)}, tt.patterns, tt.limit))
		check(KeepTar(path, bytes.NewReader(tarOf(entries...)), func(string, func(io.Reader) error) error { return nil }, tt.patterns, tt.limit))
	}
	kept, err := KeepFolder(filepath.Join(t.TempDir(), "kept"), Source{Root: folderOf(t, "a"), Owner: new(uint32(os.Geteuid() + 1))}, Patterns{"a"}, roomy)
	if err != nil || kept.Files != 0 || !strings.Contains(kept.LeftOut, "belongs to another account") {
		t.Errorf("%+v, %v", kept, err)
	}
}

func TestBases(t *testing.T) {
	for patterns, want := range map[string]string{"a/b/*.xml a/b/c d/e*/f g": "a/b d g", "a **/x": "."} {
		if got := strings.Join(Patterns(strings.Fields(patterns)).Bases(), " "); got != want {
			t.Errorf("%s: %s, want %s", patterns, got, want)
		}
	}
}
