package hub

import (
	"crypto/x509"
	"log/slog"
	"time"

	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/server/auth"
)

// renewAgain is how long after one renewal a link that has lasted gets the next. It is well within a certificate's life.
const renewAgain = 90 * 24 * time.Hour

// keepRenewed sends an agent new certificates for its key, until done is closed.
func keepRenewed(authority *auth.Authority, cert *x509.Certificate, send func(link.FromServer), done <-chan struct{}, log *slog.Logger) {
	for wait := time.Until(auth.RenewAt(cert)); ; wait = renewAgain {
		select {
		case <-time.After(wait):
		case <-done:
			return
		}
		if renewed, err := authority.AgentCertificate(cert.Subject.CommonName, cert.PublicKey, time.Now()); err != nil {
			log.Error("an agent's certificate could not be renewed", "error", err)
		} else {
			send(link.FromServer{Certificate: renewed})
		}
	}
}
