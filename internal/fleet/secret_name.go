package fleet

import (
	"regexp"
	"strings"
)

// The internal failures of a run that is not started, since it would lack a secret.
const (
	SecretRefused     Internal = "secret-refused"     // the secret has gone, or is no longer shared with its owner
	SecretUnavailable Internal = "secret-unavailable" // the server cannot open it, or its node cannot take it
)

const (
	// MaxSecret is the size of the largest value.
	MaxSecret = 64 * KiB
	// maxSecretName leaves room for what a node puts around a file's name.
	maxSecretName = 128
)

var secretSyntax = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]*$`)

// A SecretName names one user's secret.
type SecretName struct{ Owner, Name string }

func (n SecretName) String() string { return n.Owner + "/" + n.Name }

// As returns the name as a user writes it.
func (n SecretName) As(user string) string {
	if n.Owner == user {
		return n.Name
	}
	return n.String()
}

// SecretNamed reads NAME or OWNER/NAME. A bare name is only ever the user's
// own, so nobody can put a value in another's work by sharing one of that name.
func SecretNamed(ref, user string) SecretName {
	if owner, name, qualified := strings.Cut(ref, "/"); qualified {
		return SecretName{owner, name}
	}
	return SecretName{user, ref}
}

// Check refuses a name that could not be a file's too. It does not quote it, in case it is a value in the wrong place.
func (n SecretName) Check() *Refusal {
	if len(n.Name) > maxSecretName || !secretSyntax.MatchString(n.Name) || CheckName("user", n.Owner) != nil {
		return Refuse(Invalid, "that cannot be a secret's name").
			Try("use up to %d letters, digits and the marks _ . -, starting with a letter or a digit; another user's is OWNER/NAME", maxSecretName)
	}
	return nil
}

// Variable returns the variable that holds the secret unless another is named.
func (n SecretName) Variable() string {
	variable := strings.ReplaceAll(VariableName(n.Name), ".", "_")
	if strings.IndexAny(variable, "0123456789") == 0 {
		return "_" + variable
	}
	return variable
}
