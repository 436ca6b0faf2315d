// Package audit runs `ostler audit` on the output of real Slurm clusters.
package audit

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/ostler-fleet/ostler/internal/evidence/sacct"
	"github.com/ostler-fleet/ostler/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

type result struct {
	MarkedDown []struct{ Node, At, Reason string } `json:"marked_down"`
	HeldBack   []struct{ Node string }             `json:"held_back"`

	Runs, Failed, Duplicates, Skipped int
	Files                             []struct{ Neutral, Unfinished, Steps int }
}

func audit(s *rig.Site, paths ...string) result {
	return rig.JSON[result](s, append([]string{"audit"}, paths...)...)
}

func (r result) String() string {
	var nodes []string
	for _, m := range r.MarkedDown {
		nodes = append(nodes, m.Node)
	}
	for _, v := range r.HeldBack {
		nodes = append(nodes, "held back "+v.Node)
	}
	f := r.Files[0]
	return fmt.Sprintf("%v of %d runs; %d neutral, %d unfinished, %d steps, %d skipped", nodes, r.Runs, f.Neutral, f.Unfinished, f.Steps, r.Skipped)
}

// find returns the path of a history. One in a folder is a third party's, and may not be here.
func find(t *testing.T, name string) string {
	t.Helper()
	folder := "testdata"
	if strings.Contains(name, "/") {
		folder = filepath.Join(cmp.Or(os.Getenv("OSTLER_TEST_CASES"), "../../../shared/cases"), "sacct")
	}
	path, err := filepath.Abs(filepath.Join(folder, name))
	if err == nil {
		_, err = os.Stat(path)
	}
	rig.Require(t, err == nil, path+"; see testdata/README.md")
	return path
}

func TestRealHistories(t *testing.T) {
	for name, want := range map[string]string{
		"sacct-alloc.txt":           "[n04] of 56 runs; 3 neutral, 1 unfinished, 0 steps, 1 skipped",
		"sacct-full.txt":            "[n04] of 56 runs; 3 neutral, 1 unfinished, 62 steps, 1 skipped",
		"sacct-alloc-without-D.txt": "[n04] of 55 runs; 2 neutral, 1 unfinished, 0 steps, 1 skipped",
		// One user's jobs fail on 52 nodes within 67 seconds.
		"xdmod/pozidriv.txt": "[] of 11141 runs; 563 neutral, 0 unfinished, 0 steps, 0 skipped",
		// Whether its one failing node is at fault is not known.
		"xdmod/phillips.txt": " of 4041 runs; 244 neutral, 0 unfinished, 0 steps, 0 skipped",

		"gcm/sample-sacct-fake-line-break.txt":     "[] of 1 runs; 1 neutral, 0 unfinished, 2 steps, 0 skipped",
		"gcm/sample-sacct-one-multiline.txt":       "[] of 1 runs; 1 neutral, 0 unfinished, 2 steps, 0 skipped",
		"gcm/sample-sacct-multiple-multiline.txt":  "[] of 1 runs; 3 neutral, 0 unfinished, 2 steps, 0 skipped",
		"gcm/sample-sacct-output-invalid-utf8.txt": "[] of 1 runs; 1 neutral, 0 unfinished, 9 steps, 0 skipped",
	} {
		t.Run(name, func(t *testing.T) {
			if got := audit(rig.New(t), find(t, name)).String(); !strings.HasSuffix(got, want) {
				t.Errorf("got %s\nwant %s", got, want)
			}
		})
	}
}

func TestFilesThatWillNotDoGetTheCommandToRun(t *testing.T) {
	for name, want := range map[string]string{
		"sacct-default.txt":                              "no column for NodeList or End",
		"sacct-node-events.txt":                          "no column for NodeList or End",
		"gcm/sample-sacct-output-midnight-edge-case.txt": "no column for NodeList\n",
		"gcm/sample-sacct-output-with-invalid-lines.txt": ":2: no line can be read as a job",
	} {
		t.Run(name, func(t *testing.T) {
			s, path := rig.New(t), find(t, name)
			s.Refused(want, "audit", path)
			s.Refused(sacct.Command, "audit", path)
		})
	}
}

func TestFilesThatOverlapCountOnce(t *testing.T) {
	s := rig.New(t)
	alone := audit(s, find(t, "sacct-alloc.txt"))
	all := audit(s, find(t, "sacct-alloc-without-D.txt"), find(t, "sacct-full.txt"), find(t, "sacct-alloc.txt"))
	if !slices.Equal(all.MarkedDown, alone.MarkedDown) || all.Runs != alone.Runs || all.Duplicates != 55+56 {
		t.Errorf("got %v with %d duplicates, want %v", all, all.Duplicates, alone)
	}
}

func TestEncodings(t *testing.T) {
	s, path := rig.New(t), find(t, "sacct-alloc.txt")
	plain, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy) []byte {
		text, err := unicode.UTF16(order, mark).NewEncoder().Bytes(bytes.ReplaceAll(plain, []byte("\n"), []byte("\r\n")))
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	zip := func(text []byte) []byte {
		var zipped bytes.Buffer
		w := gzip.NewWriter(&zipped)
		if _, err := w.Write(text); err != nil || w.Close() != nil {
			t.Fatal(err)
		}
		return zipped.Bytes()
	}

	want := audit(s, path)
	for name, text := range map[string][]byte{
		"UTF-16 LE":              utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16 BE":              utf16(unicode.BigEndian, unicode.UseBOM),
		"UTF-16 LE with no mark": utf16(unicode.LittleEndian, unicode.IgnoreBOM),
		"UTF-16 BE with no mark": utf16(unicode.BigEndian, unicode.IgnoreBOM),
		"gzip":                   zip(plain),
		"gzip of UTF-16":         zip(utf16(unicode.LittleEndian, unicode.UseBOM)),
	} {
		if got := audit(s, s.Write(name, string(text))); got.String() != want.String() || !slices.Equal(got.MarkedDown, want.MarkedDown) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
	s.Refused("check that the whole file was written", "audit", s.Write("cut.gz", string(zip(plain)[:600])))
}
