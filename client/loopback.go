package client

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net/http"
	"strings"
	"syscall"
)

// caFile is where in its home a server leaves the site's CA certificate.
const caFile = "ca.crt"

// checksLoopback reports whether the profile's URL is plain HTTP on loopback, and the server must
// still prove who it is. While a server is stopped, any account on its machine can take its port.
// The server speaks TLS on the same port, so the URL stays as browsers and curl need it.
func (p Profile) checksLoopback() bool {
	return strings.HasPrefix(p.URL, "http:") && p.CA != "" && p.TLSName == ownTLSName
}

// dialledURL returns the URL to which the profile's requests go.
func (p Profile) dialledURL() string {
	if p.checksLoopback() {
		return "https:" + strings.TrimPrefix(p.URL, "http:")
	}
	return p.URL
}

// trustOwnServer returns settings that accept only a server's certificate from the profile's CA.
//
// They disregard the certificate's dates. It was made by this machine's own clock, and an admin
// must not be locked out of the local server because that clock has since been set.
func (p Profile) trustOwnServer() (*tls.Config, error) {
	config, err := p.trust()
	if err != nil {
		return nil, err
	}
	// Loopback has no eavesdropper to record it, and a post-quantum exchange would slow each command.
	config.CurvePreferences = []tls.CurveID{tls.X25519}
	config.InsecureSkipVerify = true // VerifyConnection does it instead
	config.VerifyConnection = func(state tls.ConnectionState) error {
		options := x509.VerifyOptions{Roots: config.RootCAs, DNSName: ownTLSName}
		for _, cert := range state.PeerCertificates {
			if cert.NotBefore.After(options.CurrentTime) {
				options.CurrentTime = cert.NotBefore
			}
		}
		_, err := state.PeerCertificates[0].Verify(options)
		if err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		return nil
	}
	return config, nil
}

// errNotTheServer is the cause of an UnreachableError when another program has a local server's port.
var errNotTheServer = errors.New("another program has its port, so the token was not sent")

// isStranger reports whether a handshake failed because the peer speaks no TLS, or is not the site's.
func isStranger(err error) bool {
	var untrusted *tls.CertificateVerificationError
	var notTLS tls.RecordHeaderError
	return errors.As(err, &untrusted) || errors.As(err, &notTLS) || errors.Is(err, http.ErrSchemeMismatch)
}

// CheckLocalServer returns an error if the profile is of a server on this machine, and something
// else has that server's port. It is for a program that is about to hand the URL and the token to
// one that cannot check, such as curl. A port on which nothing listens is no error.
func (p Profile) CheckLocalServer(ctx context.Context) error {
	if !p.checksLoopback() {
		return nil
	}
	c, err := New(p)
	if err != nil {
		return err
	}
	defer c.Close()
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	err = c.do(ctx, http.MethodGet, "/health", make(http.Header), nil, func(io.Reader) error { return nil })
	if errors.Is(err, context.DeadlineExceeded) {
		return &UnreachableError{URL: p.URL, Err: err}
	}
	unreachable, _ := errors.AsType[*UnreachableError](err)
	if unreachable == nil || errors.Is(err, syscall.ECONNREFUSED) {
		return nil
	}
	return err
}
