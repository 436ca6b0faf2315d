package output

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/ostler-fleet/ostler/internal/link"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil { // the command line may still choose another
		panic(err)
	}
	m.Run()
}

// follow reads to the end, and passes on each byte with its offset.
func follow(t rapid.TB, dir string, offset int64, each func(offset int64, stderr bool, b byte)) int64 {
	for {
		out, err := Read(dir, offset)
		if err != nil {
			t.Fatalf("Read(%d): %v", offset, err)
		}
		offset += out.Skipped
		began := offset
		for _, p := range out.Pieces {
			for _, b := range p.Data {
				each(offset, p.Stderr, b)
				offset++
			}
		}
		if offset != out.Next || offset-began > link.MaxOutputBytes || len(out.Pieces) > maxPieces || offset == began && !out.Done {
			t.Fatalf("%d pieces run from %d to %d, but Next is %d", len(out.Pieces), began, offset, out.Next)
		}
		if out.Done {
			return offset
		}
	}
}

func TestTheCapKeepsHeadAndTail(t *testing.T) {
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir := filepath.Join(root, "run")
		defer os.RemoveAll(dir)
		limit, last := rapid.Int64Range(0, 300).Draw(t, "limit"), rapid.IntRange(0, 50).Draw(t, "last")
		w := NewWriter(dir, limit, last)
		defer w.Close()
		var all []byte
		var streams []bool
		for _, size := range rapid.SliceOfN(rapid.IntRange(0, 200), 0, 20).Draw(t, "sizes") {
			stderr, from := rapid.Bool().Draw(t, "stderr"), len(all)
			for range size {
				all, streams = append(all, byte(len(all)%251)), append(streams, stderr)
			}
			w.Write(stderr, all[from:])
		}
		size := int64(len(all))
		if w.Size() != size || !bytes.Equal(w.Last(), all[max(len(all)-last, 0):]) {
			t.Fatalf("Size() = %d, Last() = %v", w.Size(), w.Last())
		}

		var kept []int64
		follow(t, dir, 0, func(offset int64, stderr bool, b byte) {
			if kept = append(kept, offset); b != all[offset] || stderr != streams[offset] {
				t.Fatalf("at %d: byte %d, stderr %v", offset, b, stderr)
			}
		})
		if int64(len(kept)) > limit {
			t.Fatalf("kept %d bytes", len(kept))
		}
		for offset := range size {
			promised := size <= limit || offset < limit/2 || offset >= size-limit*7/16
			if _, found := slices.BinarySearch(kept, offset); promised && !found {
				t.Fatalf("lost byte %d of %d", offset, size)
			}
		}

		from := rapid.Int64Range(0, size+1).Draw(t, "from")
		var rest []int64
		follow(t, dir, from, func(offset int64, stderr bool, _ byte) {
			if rest = append(rest, offset); stderr != streams[offset] {
				t.Fatalf("from %d, byte %d has the wrong stream", from, offset)
			}
		})
		if i, _ := slices.BinarySearch(kept, from); !slices.Equal(rest, kept[i:]) {
			t.Fatalf("from %d, read %v of %v", from, rest, kept)
		}
	})
}

func TestAReaderIsNeverMisledByTheWriter(t *testing.T) {
	const chunk, chunks = 100, 20000
	dir := filepath.Join(t.TempDir(), "run")
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		w := NewWriter(dir, 64<<10, 0)
		defer w.Close()
		for i := range chunks {
			w.Write(i%3 == 0, bytes.Repeat([]byte{byte(i)}, chunk))
		}
	})
	for offset := int64(0); offset < chunk*chunks; {
		offset = follow(t, dir, offset, func(offset int64, stderr bool, b byte) {
			if i := offset / chunk; b != byte(i) || stderr != (i%3 == 0) {
				t.Fatalf("at %d: byte %d, stderr %v", offset, b, stderr)
			}
		})
	}
}

func TestAnswersAreBounded(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "run")
	w := NewWriter(dir, 4<<20, 0)
	defer w.Close()
	for i := range 3 * maxPieces {
		w.Write(i%2 == 0, []byte{0})
	}
	w.Write(false, make([]byte, 3<<20))
	var n int64
	if follow(t, dir, 0, func(int64, bool, byte) { n++ }); n != w.Size() {
		t.Errorf("read %d bytes of %d", n, w.Size())
	}
}

func TestAFullDiskLeavesAGap(t *testing.T) {
	dir := t.TempDir()
	if err := os.Symlink("/dev/full", segment{}.path(dir)); err != nil {
		t.Fatal(err)
	}
	w := NewWriter(dir, 100, 6)
	defer w.Close()
	if w.Write(true, []byte("lost")); w.Stored() != 0 {
		t.Errorf("Stored() = %d", w.Stored())
	}
	w.Write(true, []byte("kept"))
	got, err := Read(dir, 0)
	want := link.Output{Skipped: 4, Pieces: []link.Piece{{Stderr: true, Data: []byte("kept")}}, Next: 8, Done: true}
	if diff := cmp.Diff(want, got); diff != "" || err != nil || string(w.Last()) != "stkept" {
		t.Errorf("error %v, last %q, (-want +got)\n%s", err, w.Last(), diff)
	}
}
