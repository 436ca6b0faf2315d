package archive

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func packed(t *testing.T, limit fleet.Bytes, files map[string]string) []byte {
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	data, _, err := Pack(dir, uint32(os.Geteuid()), limit)
	return must(data, err)
}

func unpacked(t *testing.T, dir string, archives ...[]byte) (map[string]string, error) {
	root := must(os.OpenRoot(dir))
	t.Cleanup(func() { root.Close() })
	u := NewUnpacker(root)
	for _, data := range archives {
		if err := u.Unpack(data, "step"); err != nil {
			return nil, err
		}
	}
	files := make(map[string]string)
	for _, name := range u.Files() {
		files[name] = string(must(root.ReadFile(name)))
	}
	return files, nil
}

func TestNothingIsLostWhereNamesMeet(t *testing.T) {
	archives := [][]byte{
		packed(t, MaxSize, map[string]string{"a": "1", "logs/x": "1", "file": "1", "folder/y": "1"}),
		packed(t, MaxSize, map[string]string{"a": "2", "logs/x": "2", "logs/z": "2", "file/y": "2", "folder": "2"}),
		packed(t, MaxSize, map[string]string{"a": "3"}),
	}
	want := map[string]string{"a": "1", "a.step": "2", "a.step.2": "3", "logs/x": "1", "logs/x.step": "2", "logs/z": "2",
		"file": "1", "file.step/y": "2", "folder/y": "1", "folder.step": "2"}
	dir := t.TempDir()
	for range 2 { // and again over the first
		if diff := cmp.Diff(want, must(unpacked(t, dir, archives...))); diff != "" {
			t.Errorf("(-want +got)\n%s", diff)
		}
	}
}

func TestSmallFilesHaveTheRoomFirst(t *testing.T) {
	files := must(unpacked(t, t.TempDir(), packed(t, 4*fleet.KiB, map[string]string{"a": strings.Repeat("x", 3500), "z": "z"})))
	if len(files) != 2 || files["z"] != "z" || !strings.Contains(files[Note], `"a": it does not fit`) {
		t.Errorf("got %q", files)
	}
}

func TestUnpackingStaysInItsFolder(t *testing.T) {
	outside := t.TempDir()
	dir := filepath.Join(outside, "to")
	if err := errors.Join(os.Mkdir(dir, 0o700), os.Symlink(outside, dir+"/folder"), os.Symlink(outside+"/new", dir+"/file")); err != nil {
		t.Fatal(err)
	}
	for _, header := range []tar.Header{{Name: "../new"}, {Name: outside + "/new"}, {Name: "folder/new"},
		{Name: "link", Typeflag: tar.TypeSymlink, Linkname: ".."}, {Name: "link", Typeflag: tar.TypeLink, Linkname: "../new"}} {
		var data bytes.Buffer
		zip := gzip.NewWriter(&data)
		w := tar.NewWriter(zip)
		if err := errors.Join(w.WriteHeader(&header), w.Close(), zip.Close()); err != nil {
			t.Fatal(err)
		}
		if _, err := unpacked(t, dir, data.Bytes()); err == nil {
			t.Errorf("unpacked %s", header.Name)
		}
	}
	if _, err := unpacked(t, dir, packed(t, MaxSize, map[string]string{"folder/new": ""})); err == nil {
		t.Error("unpacked through a link")
	}
	must(unpacked(t, dir, packed(t, MaxSize, map[string]string{"file": ""})))
	if entries := must(os.ReadDir(outside)); len(entries) != 1 {
		t.Errorf("outside are %v", entries)
	}
}

func TestOnlyOldArchivesThatNothingNamesAreSwept(t *testing.T) {
	f, now := NewFolder(filepath.Join(t.TempDir(), "archives")), time.Now()
	sums := make(map[string]string)
	for _, name := range []string{"named", "forgotten", "stored again"} {
		sums[name] = must(f.Put([]byte(name)))
		if err := os.Chtimes(filepath.Join(f.dir, sums[name]), now, now.Add(-2*time.Hour)); err != nil {
			t.Fatal(err)
		}
	}
	must(f.Put([]byte("stored again")))
	if f.Sweep(now, func() ([]string, error) { return nil, os.ErrClosed }) == nil {
		t.Error("swept without knowing what is named")
	}
	if err := f.Sweep(now.Add(-time.Hour), func() ([]string, error) { return []string{sums["named"]}, nil }); err != nil {
		t.Fatal(err)
	}
	for name, sum := range sums {
		if data, err := f.Get(sum); (string(data) == name) == (name == "forgotten") {
			t.Errorf("%s: %q, %v", name, data, err)
		}
	}
	if err := os.WriteFile(filepath.Join(f.dir, sums["named"]), []byte("damaged"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := f.Get(sums["named"]); err == nil {
		t.Error("got a damaged archive")
	}
}
