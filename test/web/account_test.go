package web

import (
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/ostler-fleet/ostler/test/rig"
)

func TestASessionIsOfNoUseToAnotherAccount(t *testing.T) {
	t.Parallel()
	curl, err := exec.LookPath("curl")
	rig.Require(t, err == nil && os.Getuid() == 0, "curl, and root to run it as another account")
	s := rig.New(t)
	s.Server("")
	v := newVisitor(t, s)
	signIn := v.expect(http.StatusSeeOther, "/sign-in", url.Values{"token": {s.Profile().Token}})
	cookie, err := http.ParseSetCookie(signIn.header.Get("Set-Cookie"))
	if err != nil {
		t.Fatal(err)
	}
	const nobody = 65534
	for uid, want := range map[uint32]string{0: "200", nobody: "401"} {
		cmd := exec.Command(curl, "-q", "--noproxy", "*", "-s", "-o", os.DevNull, "-w", "%{http_code}", "-b", cookie.Name+"="+cookie.Value, v.base+"/jobs")
		cmd.Dir = "/"
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
		status, err := cmd.Output()
		if err != nil || string(status) != want {
			t.Errorf("account %d gets %s, %v, want %s", uid, status, err, want)
		}
	}
}
