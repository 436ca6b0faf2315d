package secret

import (
	"bytes"
	"testing"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

func TestAValueOpensOnlyWithItsKeyAndName(t *testing.T) {
	own, _ := parseKey(newKeyText())
	other, _ := parseKey(newKeyText())
	name, value := fleet.SecretName{Owner: "ann", Name: "key"}, []byte("the value")
	sealed := own.seal(name, value)
	if got, err := own.open(name, sealed); err != nil || !bytes.Equal(got, value) {
		t.Fatalf("open() = %q, %v", got, err)
	}
	if bytes.Equal(sealed, own.seal(name, value)) {
		t.Error("equal values can be told from their ciphertexts")
	}
	if _, err := other.open(name, sealed); err == nil || other.id == own.id {
		t.Error("another key passes for it")
	}
	for _, moved := range []fleet.SecretName{{Owner: "bob", Name: "key"}, {Owner: "ann", Name: "other"}, {Owner: "an", Name: "nkey"}} {
		if _, err := own.open(moved, sealed); err == nil {
			t.Errorf("it opens as %s", moved)
		}
	}
}
