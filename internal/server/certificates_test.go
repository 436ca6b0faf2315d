package server

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ostler-fleet/ostler/internal/disk"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/server/auth"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
)

func newAuthority(t *testing.T) *auth.Authority {
	tx := storetest.Open(t, storetest.SQLite(t)).Begin()
	defer tx.Rollback()
	authority, err := auth.LoadAuthority(tx, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	return authority
}

func shown(t *testing.T, config *tls.Config, name string) *x509.Certificate {
	t.Helper()
	pair, err := config.GetCertificate(&tls.ClientHelloInfo{ServerName: name})
	if err != nil {
		t.Fatal(err)
	}
	return pair.Leaf
}

func TestTheServersOwnCertificateIsRenewed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const month = 30 * 24 * time.Hour
		authority := newAuthority(t)
		certs, _ := newCertificates(Options{}, nil)
		config := certs.config(authority)
		for range 36 {
			if _, err := shown(t, config, link.ServerName).Verify(x509.VerifyOptions{Roots: authority.Pool(), DNSName: link.ServerName, CurrentTime: time.Now().Add(5 * month)}); err != nil {
				t.Fatalf("in %s: %v", time.Now(), err)
			}
			time.Sleep(month)
		}
	})
}

func TestAGivenCertificateFollowsItsFiles(t *testing.T) {
	authority, dir := newAuthority(t), t.TempDir()
	opts := Options{TLSCert: filepath.Join(dir, "crt"), TLSKey: filepath.Join(dir, "key"), Log: slog.New(slog.DiscardHandler)}
	// issue writes a certificate, and returns what writes its key.
	issue := func(host string) func() {
		pair, err := authority.ServerCertificate([]string{host}, time.Now())
		if err != nil {
			t.Fatal(err)
		}
		key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
		write := func(path, kind string, der []byte) {
			if err := errors.Join(err, disk.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600)); err != nil {
				t.Fatal(err)
			}
		}
		write(opts.TLSCert, "CERTIFICATE", pair.Certificate[0])
		return func() { write(opts.TLSKey, "PRIVATE KEY", key) }
	}
	issue("first")()
	certs, err := newCertificates(opts, []string{"own"})
	if err != nil {
		t.Fatal(err)
	}
	config := certs.config(authority)
	expect := func(when, asked, host string) {
		t.Helper()
		if names := shown(t, config, asked).DNSNames; !slices.Contains(names, host) {
			t.Errorf("%s, it shows %q, want %s", when, names, host)
		}
	}
	writeKey := issue("second")
	expect("with half of the new pair", "", "first")
	writeKey()
	expect("with all of it", "", "second")
	expect("to an agent", link.ServerName, "own")
	_ = os.Remove(opts.TLSCert)
	expect("with no file", "", "second")
}
