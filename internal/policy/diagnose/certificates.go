package diagnose

import (
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

const day = 24 * time.Hour

// A Role says whose a certificate is, and so who renews it.
type Role int

// The roles of certificates.
const (
	OfAgent     Role = iota
	OfServer         // from the site's own CA
	OfAuthority      // the site's own CA
	Given            // to the server with --tls-cert, or a proxy's
)

// A Certificate is one that an agent has, or that a server shows.
type Certificate struct {
	Role                Role
	Holder              string // a node's name, or a server's address
	NotBefore, NotAfter time.Time
}

// A Key is a file that holds a private key or a token.
type Key struct {
	Path    string
	Exposed bool // every user of the machine may read it
}

func judgeCertificates(certificates []Certificate, keys []Key, now time.Time) (findings []Finding) {
	for _, c := range certificates {
		findings = append(findings, judgeCertificate(c, now))
	}
	for _, k := range keys {
		if k.Exposed {
			findings = append(findings, found(Failed, "every user of this machine may read the keys in %s", k.Path).try("chmod 600 %s", fleet.ShellWords(k.Path)))
		}
	}
	if findings == nil {
		return []Finding{found(Skipped, "no agent or server showed one")}
	}
	return findings
}

func judgeCertificate(c Certificate, now time.Time) Finding {
	// An agent's or a server's is renewed with half a year to go, so one with much less has missed that.
	what, notice, renew := "the certificate of the server at "+c.Holder, 150*day, "check both machines' clocks, since a server renews its own"
	switch c.Role {
	case OfAgent:
		what, renew = "the certificate of node "+c.Holder, "start the agent and let it reach the server, which renews it"
		if now.After(c.NotAfter) {
			renew = "start the agent once with --join and a token from: ostler token create --role agent"
		}
	case OfAuthority:
		what, renew = "the CA of the site at "+c.Holder, "check this machine's clock, since a site's CA lasts 50 years"
	case Given:
		notice, renew = 14*day, "renew the files that --tls-cert and --tls-key name, or the proxy's; the server needs no restart"
	}
	switch left := c.NotAfter.Sub(now); {
	case now.Before(c.NotBefore):
		return found(Failed, "%s is not valid until %s", what, date(c.NotBefore)).try("check this machine's clock, and %s", setClock)
	case left < 0:
		return found(Failed, "%s expired on %s", what, date(c.NotAfter)).try("%s", renew)
	case left < notice:
		return found(Warning, "%s expires on %s", what, date(c.NotAfter)).try("%s", renew)
	}
	return found(OK, "%s is valid until %s", what, date(c.NotAfter))
}
