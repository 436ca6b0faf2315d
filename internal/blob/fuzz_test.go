package blob

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func FuzzInspect(f *testing.F) {
	header := append([]byte("QFI\xfb\x00\x00\x00\x03"), make([]byte, 100)...)
	header[28] = 1
	f.Add(header)
	f.Add([]byte("KDMV"))
	path := filepath.Join(f.TempDir(), "disk")
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		disk, err := Inspect(path)
		padded := append(bytes.Clone(data), make([]byte, 16)...)
		switch {
		case err != nil || disk.Size < 0 || disk.Size == 0 && disk.Unfit == "":
			t.Errorf("%+v, %v", disk, err)
		case (disk.Format == Qcow2) != bytes.HasPrefix(data, []byte("QFI\xfb")):
			t.Errorf("its format is taken for %s", disk.Format)
		case disk.Format == Qcow2 && disk.Unfit == "" && !bytes.Equal(padded[8:16], make([]byte, 8)):
			t.Error("an overlay is taken for an image")
		}
	})
}
