package client

import (
	"crypto/tls"
	"errors"
	"fmt"
)

// An UnreachableError reports a request that got no answer.
type UnreachableError struct {
	URL string
	Err error
	// Key is set when a write may have taken effect. To send it again with this key is safe.
	Key string

	connected bool // so the request may have arrived
}

func (e *UnreachableError) Error() string {
	return fmt.Sprintf("no answer from the server at %s: %s", e.URL, e.Err)
}

func (e *UnreachableError) Unwrap() error { return e.Err }

// Hint returns the remedy.
func (e *UnreachableError) Hint() string {
	switch {
	case e.Key != "":
		return doubtRemedy + e.Key
	case errors.Is(e.Err, errNotTheServer):
		return "start the server with `ostler server` or `ostler up`, which finds another port unless --listen names this one"
	case e.untrusted():
		return "set OSTLER_CA to the site's ca.crt, and OSTLER_URL to a name in the server's certificate"
	}
	return "start it with `ostler server` or `ostler up`, or set OSTLER_URL to where it is"
}

func (e *UnreachableError) untrusted() bool {
	var bad *tls.CertificateVerificationError
	return errors.As(e.Err, &bad)
}
