package blob

import (
	"encoding/binary"
	"errors"
	"os"
	"strings"
	"testing"
	"testing/iotest"
)

func TestInspect(t *testing.T) {
	qcow := func(at int, value uint32) string {
		header := make([]byte, 512)
		copy(header, "QFI\xfb")
		for at, value := range map[int]uint32{4: 3, 28: 1 << 30, 44: 256} {
			binary.BigEndian.PutUint32(header[at:], value)
		}
		binary.BigEndian.PutUint32(header[at:], value)
		return string(header)
	}
	f := NewFolder(t.TempDir())
	for text, want := range map[string]Disk{
		qcow(100, 0):        {Qcow2, 1 << 30, ""},
		qcow(12, 200):       {Qcow2, 1 << 30, "it is an overlay on another file"},
		qcow(76, 4):         {Qcow2, 1 << 30, "it keeps its data in another file"},
		qcow(32, 2):         {Qcow2, 1 << 30, "it is encrypted"},
		qcow(100, 0)[:200]:  {Qcow2, 1 << 30, "it is a qcow2 file that is damaged or cut short"},
		"anything":          {Raw, 8, ""},
		"":                  {Raw, 0, "it is empty"},
		"\xfd7zXZ\x00\x00a": {Raw, 8, "its format is xz"},
	} {
		sum, err := f.Put(strings.NewReader(text), func(string) error { return nil })
		if got, inspectErr := Inspect(f.Path(sum)); got != want || err != nil || inspectErr != nil {
			t.Errorf("%.12q: got %+v (%v, %v), want %+v", text, got, err, inspectErr, want)
		}
	}
}

func TestAFileThatIsCutShortOrRefusedLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	f, no := NewFolder(dir), errors.New("no")
	_, cut := f.Put(iotest.TimeoutReader(strings.NewReader("half")), func(string) error { return nil })
	_, refused := f.Put(strings.NewReader("whole"), func(string) error { return no })
	if left, _ := os.ReadDir(dir); cut == nil || !errors.Is(refused, no) || len(left) > 0 {
		t.Errorf("%v, %v, and left %v", cut, refused, left)
	}
}
