package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/test/rig"
)

// laptop returns a machine that has no server, and a home folder of its own.
func laptop(t *testing.T) *rig.Site {
	s := rig.New(t)
	return s.With("OSTLER_HOME=", "HOME="+s.Dir, "XDG_CONFIG_HOME=", "XDG_STATE_HOME=")
}

// givenCertificate returns the flags for a certificate that no client trusts.
func givenCertificate(t *testing.T, s *rig.Site) []string {
	other := httptest.NewUnstartedServer(nil)
	other.TLS = &tls.Config{MinVersion: tls.VersionTLS13}
	other.StartTLS()
	defer other.Close()
	key, err := x509.MarshalPKCS8PrivateKey(other.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	return []string{
		"--tls-cert", s.Write("given.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: other.Certificate().Raw}))),
		"--tls-key", s.Write("given.key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))),
	}
}

func TestLogin(t *testing.T) {
	t.Parallel()
	lab, farm, me := rig.New(t), rig.New(t), laptop(t)
	lab.Server("")
	farm.Server("", givenCertificate(t, farm)...)
	lab.OK("node", "add", "in-lab")
	farm.OK("node", "add", "in-farm")
	at := func(s *rig.Site, want string, flags ...string) {
		t.Helper()
		if nodes := s.OK(append([]string{"node", "list"}, flags...)...); !strings.Contains(nodes, want) {
			t.Errorf("want %s, and have:\n%s", want, nodes)
		}
	}
	me.Refused("ostler login", "node", "list")

	// Of its addresses, the first is another site's.
	login, err := client.ParseLogin(lab.OK("token", "create", "--role", "user", "--name", "ann", "--login"))
	if err != nil {
		t.Fatal(err)
	}
	login.Addresses = append([]string{strings.TrimPrefix(farm.Profile().URL, "http://")}, login.Addresses...)
	text := login.String()
	me.Refused("another site answers there", "login", text, "--server", login.Addresses[0])
	me.Refused("damaged", "login", text[:len(text)-3])
	if out := me.OK("login", "--name", "lab", text[:50], text[50:]); !strings.Contains(out, "as ann, with the role user") {
		t.Errorf("login: %s", out)
	}
	if info, err := os.Stat(me.Path(".config/ostler/sites/lab.json")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the saved login: %v, %v", info, err)
	}
	at(me, "in-lab")
	if link := me.OK("web"); !strings.HasPrefix(link, "https://"+login.Addresses[1]+"/sign-in?") {
		t.Errorf("web: %s", link)
	}
	login.Token = "ost_REVOKED"
	me.Refused("revoked", "login", "--name", "lab", login.String())

	cmd := me.Command("login", "--name", "farm")
	cmd.Stdin = strings.NewReader(farm.OK("token", "create", "--role", "viewer", "--login"))
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	at(me, "in-farm")
	at(me, "in-lab", "--site", "lab")
	at(me.With("OSTLER_SITE=lab"), "in-lab")
	if listed := me.OK("site", "list", "-o", "json") + me.OK("site", "list"); strings.Contains(listed, "ost_") || !strings.Contains(listed, "ann") {
		t.Errorf("sites:\n%s", listed)
	}
	exported := me.With(strings.Fields(strings.NewReplacer("export ", "", "'", "").Replace(me.OK("env")))...)
	me.OK("site", "use", "lab")
	at(me, "in-lab")
	at(exported.With("OSTLER_SITE=lab"), "in-farm")
	exported.Refused("OSTLER_URL is set", "node", "list", "--site", "lab")
	at(me.With("OSTLER_HOME="+farm.Path("home")), "in-farm")
	me.With("OSTLER_HOME="+me.Path("unstarted")).Refused("no server is known", "node", "list")

	// A server that starts on this machine comes first, until another site is chosen.
	me.Server("")
	me.OK("node", "add", "in-laptop")
	at(me, "in-laptop")
	me.OK("site", "use", "farm")
	at(me, "in-farm")
	me.OK("logout")
	at(me, "in-laptop")
	me.Refused("not logged in", "node", "list", "--site", "farm")
}
