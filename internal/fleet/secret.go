package fleet

import (
	"bytes"
	"fmt"
	"strings"
)

// A SecretUse says how a run is given a secret. It has one of Env and File, or both.
type SecretUse struct {
	Name string `json:"name"`
	Env  string `json:"env,omitempty"`  // the variable that holds it
	File string `json:"file,omitempty"` // the name of the file that holds it, in the folder OSTLER_SECRETS
	// Value is set only on the way from the server to the run, and is never stored.
	Value []byte `json:"value,omitempty"`
}

// SecretsVariable names the folder of a run's secrets.
const SecretsVariable = "OSTLER_SECRETS"

// Deliverable returns why a run cannot be given the secret, if it cannot.
func (s SecretUse) Deliverable() error {
	switch {
	case len(s.Value) == 0:
		return fmt.Errorf("the secret %s has no value; set it with: ostler secret set %[1]s", s.Name)
	case s.Env != "" && bytes.IndexByte(s.Value, 0) >= 0:
		return fmt.Errorf("the secret %s holds a NUL, which no variable can; take it as a file", s.Name)
	case strings.ContainsAny(s.File, "/\x00") || s.File == "." || s.File == "..":
		return fmt.Errorf("%q cannot name the file of the secret %s", s.File, s.Name)
	}
	return nil
}
