package e2e

import (
	"cmp"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/internal/server/auth"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
	"github.com/ostler-fleet/ostler/test/rig"
)

func TestAnAgentKeepsItsRenewedCertificate(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	s.Server("")
	s.Agent("n1", 1).Stop()
	kept := func() (text, encoded string, cert *x509.Certificate) {
		var id struct{ Certificate json.RawMessage }
		var certificate string
		data, _ := os.ReadFile(s.Path("n1/agent.json"))
		if json.Unmarshal(data, &id) != nil || json.Unmarshal(id.Certificate, &certificate) != nil {
			t.Fatalf("the agent has kept: %s", data)
		}
		block, _ := pem.Decode([]byte(certificate))
		cert, _ = x509.ParseCertificate(block.Bytes)
		return string(data), string(id.Certificate), cert
	}
	age := func(months int) {
		text, encoded, cert := kept()
		if err := storetest.Open(t, cmp.Or(s.DB, s.Path("home/ostler.db"))).Read(t.Context(), func(r store.Reader) error {
			authority, err := auth.ReadAuthority(r)
			if err != nil {
				return err
			}
			aged, err := authority.AgentCertificate(cert.Subject.CommonName, cert.PublicKey, time.Now().AddDate(0, -months, 0))
			quoted, _ := json.Marshal(aged)
			s.Write("n1/agent.json", strings.Replace(text, encoded, string(quoted), 1))
			return err
		}); err != nil {
			t.Fatal(err)
		}
	}
	fresh := func() bool { _, _, cert := kept(); return cert.NotAfter.After(time.Now().AddDate(0, 11, 0)) }

	age(7)
	agent := s.Agent("n1", 1)
	rig.Eventually(t, "it is renewed", fresh)
	agent.Stop()
	s.Agent("n1", 1).Stop()

	age(13)
	s.Refused("expired while it was away", "agent", "--dir", "n1")
	s.Agent("n1", 1, "--join", s.Token("agent", ""))
	if s.OK("run", "true"); !fresh() {
		t.Error("it has joined again, and has no new certificate")
	}
}
