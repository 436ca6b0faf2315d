// Package auth says who is asking: people by their tokens, and agents by the
// certificates that the site's own CA gave them.
package auth

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/store"
)

const (
	caSetting = "ca"
	caLife    = 50 * 365 * 24 * time.Hour
	certLife  = 365 * 24 * time.Hour
	// clockSlack lets a machine whose clock is behind accept a new certificate.
	clockSlack = 24 * time.Hour
)

// An Authority is the site's CA.
type Authority struct {
	cert *x509.Certificate
	key  crypto.PrivateKey
}

// LoadAuthority reads the site's CA, and makes one for a new site.
func LoadAuthority(tx *store.Tx, now time.Time) (*Authority, error) {
	stored, err := store.Setting(tx, caSetting)
	if err == nil && stored == nil {
		stored, err = newAuthority(now)
		tx.SetSetting(caSetting, stored)
	}
	if err != nil {
		return nil, err
	}
	return parseAuthority(stored)
}

// ReadAuthority reads the CA that a leader has made.
func ReadAuthority(r store.Reader) (*Authority, error) {
	stored, err := store.Setting(r, caSetting)
	if err != nil {
		return nil, err
	}
	return parseAuthority(stored)
}

func parseAuthority(stored []byte) (*Authority, error) {
	pair, err := tls.X509KeyPair(stored, stored)
	if err != nil {
		return nil, fmt.Errorf("read the site's CA: %w", err)
	}
	return &Authority{cert: pair.Leaf, key: pair.PrivateKey}, nil
}

func newAuthority(now time.Time) ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "ostler site " + store.NewID()},
		NotBefore: now.Add(-clockSlack), NotAfter: now.Add(caLife),
		KeyUsage: x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	return []byte(encode("CERTIFICATE", cert) + encode("PRIVATE KEY", keyDER)), err
}

func encode(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

// PEM returns the CA's certificate.
func (a *Authority) PEM() string { return encode("CERTIFICATE", a.cert.Raw) }

// Fingerprint returns what join tokens pin.
func (a *Authority) Fingerprint() string { return link.Fingerprint(a.cert.Raw) }

// SiteID is short, and names the site for as long as it has this CA, across restores.
func (a *Authority) SiteID() string { return a.Fingerprint()[:16] }

// Pool returns a pool that holds the CA alone.
func (a *Authority) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(a.cert)
	return pool
}

func (a *Authority) sign(template *x509.Certificate, key crypto.PublicKey, use x509.ExtKeyUsage, now time.Time) ([]byte, error) {
	template.NotBefore, template.NotAfter = now.Add(-clockSlack), now.Add(certLife)
	template.KeyUsage, template.ExtKeyUsage = x509.KeyUsageDigitalSignature, []x509.ExtKeyUsage{use}
	return x509.CreateCertificate(rand.Reader, template, a.cert, key, a.key)
}

// RenewAt returns when a certificate has lived half its life.
func RenewAt(cert *x509.Certificate) time.Time { return cert.NotAfter.Add(-certLife / 2) }

// ParseAgentKey reads the public key with which an agent asks to join.
func ParseAgentKey(der []byte) (*ecdsa.PublicKey, error) {
	parsed, _ := x509.ParsePKIXPublicKey(der)
	if key, ok := parsed.(*ecdsa.PublicKey); ok {
		return key, nil
	}
	return nil, fleet.Refuse(fleet.Invalid, "the public key is not an ECDSA key in PKIX form").Try("let `ostler agent --join` make the request")
}

// AgentCertificate returns a certificate, as PEM, that speaks for one agent and for nothing else.
func (a *Authority) AgentCertificate(agent string, key crypto.PublicKey, now time.Time) (string, error) {
	der, err := a.sign(&x509.Certificate{Subject: pkix.Name{CommonName: agent}}, key, x509.ExtKeyUsageClientAuth, now)
	return encode("CERTIFICATE", der), err
}

// ServerCertificate returns a certificate for the given host names and addresses, and for agents.
func (a *Authority) ServerCertificate(hosts []string, now time.Time) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{Subject: pkix.Name{CommonName: link.ServerName}, DNSNames: []string{link.ServerName}}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	der, err := a.sign(template, key.Public(), x509.ExtKeyUsageServerAuth, now)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der, a.cert.Raw}, PrivateKey: key, Leaf: leaf}, err
}
