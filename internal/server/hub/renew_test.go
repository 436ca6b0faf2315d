package hub

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/server/auth"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
)

func TestALinkThatLastsForYearsIsRenewedAgainAndAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tx := storetest.Open(t, storetest.SQLite(t)).Begin()
		defer tx.Rollback()
		authority := must(auth.LoadAuthority(tx, time.Now()))
		cert := parse(must(authority.AgentCertificate("a", newKey().Public(), time.Now())))
		sent := make(chan link.FromServer)
		go keepRenewed(authority, cert, func(m link.FromServer) { sent <- m }, t.Context().Done(), slog.New(slog.DiscardHandler))
		for end := time.Now().AddDate(5, 0, 0); time.Now().Before(end); {
			select {
			case m := <-sent:
				cert = parse(m.Certificate)
			case <-time.After(time.Until(cert.NotAfter.AddDate(0, -5, 0))):
				t.Fatalf("in %s it has a certificate until %s", time.Now(), cert.NotAfter)
			}
		}
	})
}
