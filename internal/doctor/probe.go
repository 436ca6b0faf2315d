package doctor

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/policy/diagnose"
)

// A probe is what a server's health check showed.
type probe struct {
	diagnose.Answer
	chain   []*x509.Certificate
	reading diagnose.Reading
	ours    bool // it showed the agent's CA, valid or not
}

// ask sends no credential, and so can trust any certificate: a bad one must be read to say what is wrong with it.
func ask(ctx context.Context, address, name string, proxy func(*http.Request) (*url.URL, error)) (p probe) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	p.Address, p.reading = address, diagnose.Reading{Server: address, Asked: time.Now()}
	transport := &http.Transport{Proxy: proxy, DisableKeepAlives: true, TLSClientConfig: &tls.Config{ServerName: name, InsecureSkipVerify: true}}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+address+api.Prefix+"/health", nil)
	if err != nil {
		p.Silent = err.Error()
		return p
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		if p.Silent = err.Error(); ctx.Err() != nil {
			p.Silent = fmt.Sprintf("no answer within %s", patience)
		}
		return p
	}
	defer resp.Body.Close()
	p.chain, p.reading.Answer = resp.TLS.PeerCertificates, time.Now()
	p.reading.Said, _ = http.ParseTime(resp.Header.Get("Date")) // zero, if there is none
	if resp.StatusCode != http.StatusOK {
		refusal := api.Error{Message: "it answered " + resp.Status}
		_ = json.NewDecoder(io.LimitReader(resp.Body, 64<<10)).Decode(&refusal) // a proxy's is not JSON
		p.Trouble = diagnose.Trouble{Cause: refusal.Message, Remedy: refusal.Remedy}
	}
	return p
}

// probePinned asks all of an agent's addresses at once, and trusts them as the agent would.
func probePinned(ctx context.Context, addresses []string, ca string) []probe {
	probes := make([]probe, len(addresses))
	var asking sync.WaitGroup
	for i, address := range addresses {
		asking.Go(func() {
			p := ask(ctx, address, link.ServerName, nil)
			if p.Silent == "" {
				err := link.Pinned(ca).VerifyConnection(tls.ConnectionState{PeerCertificates: p.chain})
				p.Untrusted, p.ours = troubleOf(err).Cause, !errors.Is(err, link.ErrWrongSite)
			}
			probes[i] = p
		})
	}
	asking.Wait()
	return probes
}

// note adds the server's time and certificates to the facts, unless they are there.
func (p probe) note(f *diagnose.Facts) {
	known := func(r diagnose.Reading) bool { return r.Server == p.Address }
	if !p.reading.Said.IsZero() && !slices.ContainsFunc(f.Clock.Readings, known) {
		f.Clock.Readings = append(f.Clock.Readings, p.reading)
	}
	roles := []diagnose.Role{diagnose.Given}
	if len(p.chain) > 0 && p.chain[0].Subject.CommonName == link.ServerName {
		roles = []diagnose.Role{diagnose.OfServer, diagnose.OfAuthority}
	}
	for i, role := range roles[:min(len(roles), len(p.chain))] {
		c := certificate(role, p.Address, p.chain[i])
		if !slices.ContainsFunc(f.Certificates, func(o diagnose.Certificate) bool { return o.Role == role && o.NotAfter.Equal(c.NotAfter) }) {
			f.Certificates = append(f.Certificates, c)
		}
	}
}

func certificate(role diagnose.Role, holder string, c *x509.Certificate) diagnose.Certificate {
	return diagnose.Certificate{Role: role, Holder: holder, NotBefore: c.NotBefore, NotAfter: c.NotAfter}
}
