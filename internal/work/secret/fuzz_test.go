package secret

import (
	"bytes"
	"testing"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

func FuzzKey(f *testing.F) {
	f.Add(newKeyText(), []byte("value"))
	f.Fuzz(func(t *testing.T, text, value []byte) {
		k, err := parseKey(text)
		if err != nil {
			return
		}
		name := fleet.SecretName{Owner: "a", Name: "b"}
		if _, err := k.open(name, value); err == nil {
			t.Error("what was never sealed opens")
		}
		if back, err := k.open(name, k.seal(name, value)); err != nil || !bytes.Equal(back, value) {
			t.Errorf("it opens as %q: %v", back, err)
		}
	})
}
