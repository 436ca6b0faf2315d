package archive

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
)

// unpacks calls unpack with a folder, and fails if anything appears beside that or leads out of it.
func unpacks(t *testing.T, unpack func(*os.Root)) {
	outer := t.TempDir()
	inner := filepath.Join(outer, "in")
	if err := os.Mkdir(inner, 0o700); err != nil {
		t.Fatal(err)
	}
	root, err := os.OpenRoot(inner)
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	unpack(root)
	home, _ := filepath.EvalSymlinks(inner)
	_ = filepath.WalkDir(outer, func(name string, _ fs.DirEntry, _ error) error {
		if target, err := filepath.EvalSymlinks(name); err == nil && name != outer && !strings.HasPrefix(target+"/", home+"/") {
			t.Errorf("%s is at %s", name, target)
		}
		return nil
	})
}

// tars returns data as a tar, and as tarOf's entries, whose headers have the right checksums.
func tars(data []byte) [][]byte { return [][]byte{data, tarOf(strings.Split(string(data), "\n")...)} }

func FuzzTree(f *testing.F) {
	f.Add([]byte("a/b\na/l -> ../c\nc\nd/e -> ../a/l"))
	f.Add(tarOf("a/b", "l -> a"))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, plain := range tars(data) {
			if packed := zipped(plain); CheckTree(strings.NewReader(packed.String()), roomy) == nil {
				unpacks(t, func(root *os.Root) {
					if files, _ := UnpackTree(packed, root); len(files) > roomy.entries {
						t.Errorf("%d files are over the limit", len(files))
					}
				})
			}
		}
	})
}

func FuzzUnpack(f *testing.F) {
	f.Add([]byte("a\nb\na\n../c"), "node/1")
	f.Add(tarOf("a", "l -> a"), "n")
	f.Fuzz(func(t *testing.T, data []byte, suffix string) {
		for _, plain := range tars(data) {
			unpacks(t, func(root *os.Root) {
				u, packed := NewUnpacker(root), zipped(plain).Bytes()
				if u.Unpack(packed, suffix) != nil {
					return
				}
				if once := len(u.Files()); u.Unpack(packed, suffix) == nil && len(u.Files()) != 2*once {
					t.Errorf("%d files, unpacked twice, are %q", once, u.Files())
				}
			})
		}
	})
}

func FuzzPatterns(f *testing.F) {
	f.Add("out/**/*.xml", "out/a/b.xml")
	f.Add("b[/]?", "b/c/ex")
	f.Add("out***/*", "out/a/b/c")
	f.Add("{a,b/c}/[d-f]?", "b/c/ex")
	f.Fuzz(func(t *testing.T, pattern, name string) {
		// Matching takes time that is exponential in the alternatives.
		if !doublestar.ValidatePattern(pattern) || !fs.ValidPath(pattern) || !fs.ValidPath(name) || name == "." || len(pattern) > 40 || len(name) > 40 {
			return
		}
		p := Patterns{pattern}
		if !p.Choose(name) {
			return
		}
		if !slices.ContainsFunc(p.Bases(), func(base string) bool { return base == "." || strings.HasPrefix(name+"/", base+"/") }) {
			t.Errorf("%q is chosen, and beneath none of %q", name, p.Bases())
		}
		for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
			if !p.Choose(folder) && !p.reach(folder) {
				t.Errorf("%q is chosen, and %q would not be entered", name, folder)
			}
		}
	})
}

func FuzzIgnored(f *testing.F) {
	f.Add("# built\n*.o\n/out/\r\na/../{b,c}/**")
	f.Fuzz(func(t *testing.T, text string) {
		patterns, _ := ParseIgnored(text)
		for _, pattern := range patterns {
			if !doublestar.ValidatePattern(pattern) || path.IsAbs(pattern) || slices.Contains(strings.Split(pattern, "/"), "..") {
				t.Errorf("%q was accepted", pattern)
			}
		}
	})
}
