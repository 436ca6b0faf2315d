package link

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// ServerName is the name that agents expect in the server's certificate. Only
// the site's own CA can vouch for it, so the server's address is free to change.
const ServerName = "server.ostler.internal"

const joinPrefix = "ostj_"

// A JoinToken is all that a new agent needs to find and trust its site.
type JoinToken struct {
	Addresses []string `json:"a"`
	CA        string   `json:"c"` // the Fingerprint of the CA's certificate
	Secret    string   `json:"s"`
}

func (t JoinToken) String() string {
	data, _ := json.Marshal(t) // strings always marshal
	return joinPrefix + base64.RawURLEncoding.EncodeToString(data)
}

// ParseJoinToken reads what String wrote.
func ParseJoinToken(text string) (JoinToken, error) {
	var t JoinToken
	encoded, ok := strings.CutPrefix(strings.TrimSpace(text), joinPrefix)
	data, err := base64.RawURLEncoding.DecodeString(encoded)
	if !ok || err != nil || json.Unmarshal(data, &t) != nil || len(t.Addresses) == 0 {
		return t, fleet.Refuse(fleet.Invalid, "that is not a join token, or only part of one").Try("make one with: ostler token create --role agent")
	}
	return t, nil
}

// Fingerprint names a certificate or a public key, given as DER.
func Fingerprint(der []byte) string {
	sum := sha256.Sum256(der)
	return hex.EncodeToString(sum[:])
}

// ErrWrongSite reports a server that the pinned CA does not vouch for.
var ErrWrongSite = errors.New("its CA is not this site's")

// Pinned returns TLS settings that trust only the CA with the given
// fingerprint, which the server sends along with its own certificate.
func Pinned(ca string) *tls.Config {
	return &tls.Config{
		MinVersion:         tls.VersionTLS13,
		ServerName:         ServerName,
		InsecureSkipVerify: true, // VerifyConnection does it instead, against the pin
		VerifyConnection: func(state tls.ConnectionState) error {
			chain := state.PeerCertificates
			err := ErrWrongSite
			if i := slices.IndexFunc(chain, func(c *x509.Certificate) bool { return Fingerprint(c.Raw) == ca }); i >= 0 {
				roots := x509.NewCertPool()
				roots.AddCert(chain[i])
				_, err = chain[0].Verify(x509.VerifyOptions{Roots: roots, DNSName: ServerName})
			}
			if err != nil {
				return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
			}
			return nil
		},
	}
}
