package server

import (
	"crypto/tls"
	"sync"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/server/auth"
)

// certificates are what the server shows: the site's own, and perhaps one that it was given.
type certificates struct {
	hosts []string
	given *givenCertificate

	mu  sync.Mutex
	own *tls.Certificate
}

func newCertificates(opts Options, hosts []string) (*certificates, error) {
	c := &certificates{hosts: hosts}
	if opts.TLSCert == "" && opts.TLSKey == "" {
		return c, nil
	}
	c.given = &givenCertificate{files: [2]string{opts.TLSCert, opts.TLSKey}, log: opts.Log}
	if _, err := c.given.load(); err != nil {
		return nil, fleet.Refuse(fleet.Invalid, "cannot load the given certificate: %s", err).Try("give both --tls-cert and --tls-key, as PEM files")
	}
	return c, nil
}

func (c *certificates) config(authority *auth.Authority) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS12,
		ClientAuth: tls.VerifyClientCertIfGiven,
		ClientCAs:  authority.Pool(),
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			// Agents trust only the site's own CA, whatever people are shown.
			if c.given != nil && hello.ServerName != link.ServerName {
				return c.given.current(), nil
			}
			c.mu.Lock()
			defer c.mu.Unlock()
			if now := time.Now(); c.own == nil || now.After(auth.RenewAt(c.own.Leaf)) {
				own, err := authority.ServerCertificate(c.hosts, now)
				if err != nil {
					return nil, err
				}
				c.own = own
			}
			return c.own, nil
		},
	}
}
