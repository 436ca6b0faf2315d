package client

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base32"
	"encoding/binary"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"hash/crc32"
	"net/http"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/ostler-fleet/ostler/api"
)

const (
	loginPrefix = "ostl_"
	// ownTLSName is the name for which a server shows the site's own certificate, whatever other it has been given.
	ownTLSName = "server.ostler.internal"
	askAgain   = "ask an admin for a login string: ostler token create --role user --name NAME --login"
)

// loginEncoding has only letters and digits, which neither a shell nor a chat's markup reads anything into.
var loginEncoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

// A Login is all that a person needs to find a site, trust it, and be known there.
type Login struct {
	Addresses []string // each a host and a port, the best first
	CA        string   // the SHA-256 of the CA's certificate, in hex
	Token     string
}

// String returns a login string. It holds the CA's hash, the token and the addresses, and a checksum of those.
func (l Login) String() string {
	data, _ := hex.DecodeString(l.CA)
	data = append(data, strings.Join(append([]string{l.Token}, l.Addresses...), " ")...)
	return loginPrefix + loginEncoding.EncodeToString(binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)))
}

// ParseLogin reads what String wrote, after mail or chat has wrapped it, quoted it or put spaces in it. Its errors do not quote the text.
func ParseLogin(text string) (Login, error) {
	text = strings.Map(func(r rune) rune {
		if r < unicode.MaxASCII && (r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r)) {
			return unicode.ToLower(r)
		}
		return -1
	}, text)
	_, encoded, found := strings.Cut(text, loginPrefix)
	switch {
	case found:
	case strings.HasPrefix(text, "ostj_"):
		return Login{}, misconfigured("that is a join token, which is for `ostler agent --join`", askAgain)
	case strings.HasPrefix(text, "ost_"):
		return Login{}, misconfigured("that is a token alone, with no address or CA", askAgain)
	default:
		return Login{}, misconfigured("that is not a login string, which starts with "+loginPrefix, askAgain)
	}
	data, err := loginEncoding.DecodeString(strings.ReplaceAll(encoded, "_", ""))
	if end := len(data) - crc32.Size; err == nil && end > sha256.Size && crc32.ChecksumIEEE(data[:end]) == binary.BigEndian.Uint32(data[end:]) {
		if words := strings.Fields(string(data[sha256.Size:end])); len(words) > 1 {
			return Login{Addresses: words[1:], CA: hex.EncodeToString(data[:sha256.Size]), Token: words[0]}, nil
		}
	}
	return Login{}, misconfigured("the login string is damaged: a part of it is missing or changed", "copy it again, all of it and nothing after it")
}

// Locate returns a profile for the first address at which the site answers. The token is sent to none of them.
func (l Login) Locate(ctx context.Context) (Profile, error) {
	var probes sync.WaitGroup
	defer probes.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type answer struct {
		ca  string
		err error
	}
	answers := make([]chan answer, len(l.Addresses))
	for i, address := range l.Addresses {
		answers[i] = make(chan answer, 1)
		probes.Go(func() {
			ca, err := l.fetchCA(ctx, "https://"+address)
			answers[i] <- answer{ca, err}
		})
	}
	var failures []string
	for i, address := range l.Addresses {
		a := <-answers[i]
		if a.err == nil {
			return Profile{URL: "https://" + address, Token: l.Token, CA: a.ca, TLSName: ownTLSName}, nil
		}
		failures = append(failures, "\n  "+address+": "+a.err.Error())
	}
	return Profile{}, cmp.Or(ctx.Err(), misconfigured("the site does not answer at any address that it gave:"+strings.Join(failures, ""),
		"check that the server is running and that this machine can reach it, or give another address with --server HOST:PORT"))
}

var errOtherSite = errors.New("another site answers there, or a proxy that ends TLS")

// fetchCA returns the CA, as PEM, from a server that it vouches for.
func (l Login) fetchCA(ctx context.Context, base string) (string, error) {
	c := newClient(base, "", &tls.Config{
		MinVersion: tls.VersionTLS13, ServerName: ownTLSName,
		InsecureSkipVerify: true, // VerifyConnection does it instead, against the pin
		VerifyConnection:   func(state tls.ConnectionState) error { _, err := l.pinned(state.PeerCertificates); return err },
	}, http.ProxyFromEnvironment)
	defer c.Close()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, base+api.Prefix+"/health", nil)
	if err != nil {
		return "", errors.New("it is not a host and a port")
	}
	resp, err := c.http.Transport.RoundTrip(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	ca, err := l.pinned(resp.TLS.PeerCertificates)
	if err != nil {
		return "", err
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Raw})), nil
}

// pinned returns the login's CA, if that is in a server's chain and has signed its certificate.
func (l Login) pinned(chain []*x509.Certificate) (*x509.Certificate, error) {
	i := slices.IndexFunc(chain, func(c *x509.Certificate) bool {
		sum := sha256.Sum256(c.Raw)
		return hex.EncodeToString(sum[:]) == l.CA
	})
	if i < 0 {
		return nil, errOtherSite
	}
	roots := x509.NewCertPool()
	roots.AddCert(chain[i])
	_, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, DNSName: ownTLSName})
	return chain[i], err
}
