package web

import (
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/test/rig"
)

func listen(t *testing.T, address string) net.Listener {
	l, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

// A visitor keeps cookies, and follows no redirect.
type visitor struct {
	t    testing.TB
	base string
	http *http.Client
}

func newVisitor(t testing.TB, s *rig.Site) *visitor {
	jar, _ := cookiejar.New(nil)
	return &visitor{t, s.Profile().URL, &http.Client{Jar: jar, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}}
}

type reply struct {
	status int
	header http.Header
	body   string
}

// ask sends a form if there is one. The headers come in pairs.
func (v *visitor) ask(address string, form url.Values, headers ...string) reply {
	v.t.Helper()
	method := http.MethodGet
	if form != nil {
		method = http.MethodPost
	}
	r, err := http.NewRequestWithContext(v.t.Context(), method, v.base+strings.TrimPrefix(address, v.base), strings.NewReader(form.Encode()))
	if err != nil {
		v.t.Fatal(err)
	}
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	r.Host = r.Header.Get("Host")
	resp, err := v.http.Do(r)
	if err != nil {
		v.t.Fatal(err)
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return reply{resp.StatusCode, resp.Header, string(body)}
}

func (v *visitor) expect(status int, address string, form url.Values, headers ...string) reply {
	v.t.Helper()
	r := v.ask(address, form, headers...)
	if r.status != status {
		v.t.Errorf("%s %v: status %d, want %d\n%s", address, headers, r.status, status, r.body)
	}
	return r
}

func signedIn(t testing.TB, s *rig.Site, token string) *visitor {
	v := newVisitor(t, s)
	v.expect(http.StatusSeeOther, "/sign-in", url.Values{"token": {token}})
	return v
}

func TestSessions(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	server := s.Server("")
	stranger := newVisitor(t, s)
	for _, path := range []string{"/", "/jobs", "/nodes/n1", "/changes", "/runs/r/log", "/runs/r/output", "/find?q=x", "/nowhere", "/sign-in?code=guess"} {
		stranger.expect(http.StatusUnauthorized, path, nil)
	}
	stranger.expect(http.StatusUnauthorized, "/sign-in", url.Values{"token": {s.Token("agent", "")}})

	token := rig.JSON[api.NewToken](s, "token", "create", "--role", "user")
	link, v := s.With("OSTLER_URL="+stranger.base, "OSTLER_TOKEN="+token.Secret).OK("web"), newVisitor(t, s)
	cookie := v.expect(http.StatusSeeOther, link, nil).header.Get("Set-Cookie")
	if !strings.Contains(cookie, "HttpOnly") || !strings.Contains(cookie, "SameSite=Lax") {
		t.Errorf("the cookie is %s", cookie)
	}
	server.Kill()
	s.Server("")
	stranger.expect(http.StatusUnauthorized, link, nil)
	page := v.expect(http.StatusOK, "/", nil)
	if policy := page.header.Get("Content-Security-Policy"); !strings.Contains(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") || strings.Contains(page.body, "://") {
		t.Errorf("the page may load from elsewhere: %s\n%s", policy, page.body)
	}

	// A session opens the dashboard, and not the API.
	v.expect(http.StatusUnauthorized, "/api/v1/nodes", nil)
	stranger.expect(http.StatusUnauthorized, "/api/v1/nodes", nil, "Authorization", "Bearer "+regexp.MustCompile(`=(\w+)`).FindStringSubmatch(cookie)[1])
	s.OK("token", "revoke", token.ID)
	v.expect(http.StatusUnauthorized, "/", nil)

	for next, want := range map[string]string{"/jobs?state=failed": "/jobs?state=failed", "//elsewhere.test/": "/", "https://elsewhere.test": "/", `/\elsewhere.test`: "/%5Celsewhere.test", "///x": "/"} {
		if got := stranger.ask("/sign-in", url.Values{"token": {s.Profile().Token}, "next": {next}}).header.Get("Location"); got != want {
			t.Errorf("%s leads to %s", next, got)
		}
	}
}

func TestOriginsAndNames(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	s.Server("", "--advertise", "fleet.test")
	s.OK("node", "add", "n1")
	bearer := "Bearer " + s.Profile().Token
	v, hold := signedIn(t, s, s.Profile().Token), url.Values{"reason": {"x"}}
	v.expect(http.StatusForbidden, "/nodes/n1/down", hold, "Origin", "http://elsewhere.test")
	v.expect(http.StatusForbidden, "/nodes/n1/down", hold, "Sec-Fetch-Site", "same-site")
	v.expect(http.StatusUnprocessableEntity, "/nodes/n1/down", url.Values{"reason": {" "}})
	v.expect(http.StatusSeeOther, "/nodes/n1/down", hold, "Origin", v.base)

	for host, status := range map[string]int{"localhost:1": 200, "[::1]:1": 200, "FLEET.test.": 200, rebound: 403, "localhost." + rebound: 403, "127.0.0.1." + rebound: 403} {
		v.expect(status, "/api/v1/health", nil, "Host", host)
	}
	v.expect(http.StatusOK, "/api/v1/nodes", nil, "Host", "proxy.test", "Authorization", bearer)
	v.expect(http.StatusForbidden, "/api/v1/nodes", nil, "Host", rebound, "Authorization", "Bearer guess")
}

func TestOutputIsItsOwners(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	s.Server("")
	s.Agent("n1", 1)
	owner := s.Token("user", "owner")
	s.Write("words", "the hidden words failed")
	id := s.With("OSTLER_URL="+s.Profile().URL, "OSTLER_TOKEN="+owner).Submit("cat words; exit 1")
	run := s.Ended(id).Runs[0].ID
	draft := url.Values{"draft": {"- {name: peek, rules: [{onOutput: {pattern: hidden}}]}"}}
	for token, reads := range map[string]bool{owner: true, s.Profile().Token: true, s.Token("user", "other"): false, s.Token("viewer", "owner"): false} {
		v := signedIn(t, s, token)
		for path, form := range map[string]url.Values{"/unlabelled": nil, "/trial": draft, "/runs/" + run + "/output": nil} {
			if body := v.ask(path, form).body; strings.Contains(body, "hidden words") != reads {
				t.Errorf("%s, to one who may read it: %v\n%s", path, reads, body)
			}
		}
		if !reads {
			if body := v.ask("/unlabelled", nil).body; strings.Contains(body, "no message") {
				t.Errorf("output that is withheld is taken for none:\n%s", body)
			}
			v.expect(http.StatusForbidden, "/jobs/"+id+"/retry", url.Values{})
			if body := v.ask("/trial", draft).body; !strings.Contains(body, "relabel 0 of") {
				t.Errorf("a pattern tells what the output has:\n%s", body)
			}
		}
	}
}
