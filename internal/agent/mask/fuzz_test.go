package mask

import (
	"bytes"
	"slices"
	"testing"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

func FuzzStream(f *testing.F) {
	f.Add([]byte("hunter2"), []byte("first line\nsecond line"), []byte("a hunter2 b second line hunt"), uint8(3))
	f.Fuzz(func(t *testing.T, first, second, output []byte, stride uint8) {
		set := Of([]fleet.SecretUse{{Value: first}, {Value: second}})
		through := func(stride int) (masked []byte) {
			stream := set.Stream()
			for read := range slices.Chunk(output, stride) {
				masked = append(masked, stream.Next(read)...)
			}
			return append(masked, stream.End()...)
		}
		whole := through(len(output) + 1)
		if split := through(int(stride) + 1); !bytes.Equal(split, whole) {
			t.Errorf("%q in one read, and %q in many", whole, split)
		}
		for _, text := range set.texts {
			if !bytes.Contains(text, []byte("*")) && (bytes.Contains(whole, text) || bytes.Contains([]byte(set.Text(string(output))), text)) {
				t.Errorf("%q shows in %q", text, whole)
			}
		}
	})
}
