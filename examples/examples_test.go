package examples

import (
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"
)

func TestEveryFileHereIsInAnExample(t *testing.T) {
	carried := make(map[string]File)
	for _, e := range All() {
		files, err := e.Files()
		if err != nil {
			t.Fatalf("%s: %v", e.Name, err)
		}
		for _, f := range files {
			if e.IsFolder() {
				f.Path = path.Join(e.Name, f.Path)
			}
			carried[f.Path] = f
		}
	}
	err := fs.WalkDir(os.DirFS("."), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || path.Dir(name) == "." && strings.HasSuffix(name, ".go") {
			return err
		}
		info, err := entry.Info()
		if f, ok := carried[name]; !ok {
			t.Errorf("the program does not carry %s", name)
		} else if err == nil && info.Mode()&0o100 > f.Mode()&0o100 {
			t.Errorf("%s would be written with mode %v", name, f.Mode())
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestFind(t *testing.T) {
	for name, want := range map[string]string{
		"bad-disk": "bad-disk", "black-hole": "bad-disk", "examples/retry.yaml": "retry", "lab/": "lab", "": "", ".yaml": "", "..": "", "lab/job.yaml": "",
	} {
		if e, ok := Find(name); e.Name != want || ok != (want != "") {
			t.Errorf("Find(%q) = %q, %v, want %q", name, e.Name, ok, want)
		}
	}
}
