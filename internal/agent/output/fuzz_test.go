package output

import (
	"bytes"
	"encoding/binary"
	"testing"
)

func FuzzTurns(f *testing.F) {
	f.Add([]byte("out err out"), uint32(2), binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, 6), 10))
	f.Fuzz(func(t *testing.T, data []byte, offset uint32, turns []byte) {
		var joined []byte
		for _, piece := range split(data, int64(offset), turns) {
			joined = append(joined, piece.Data...)
		}
		if !bytes.Equal(joined, data) {
			t.Errorf("the pieces make %q", joined)
		}
	})
}
