package e2e

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/test/rig"
)

func request(t *testing.T, method, url, token, body string) (int, []byte) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	req.Header.Set("Content-Type", "application/json")
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if resp.Header.Get("Content-Type") == "text/event-stream" { // it has no end
		return resp.StatusCode, nil
	}
	reply, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return resp.StatusCode, reply
}

func TestEveryRouteNeedsItsRole(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	s.Server("")
	base := s.Profile().URL
	tokens := map[string]string{"viewer": s.Token("viewer", ""), "user": s.Token("user", ""), "admin": s.Token("admin", ""), "agent": s.Token("agent", "")}
	revoked := rig.JSON[api.NewToken](s, "token", "create", "--role", "admin")
	s.OK("token", "revoke", revoked.ID)
	expired := s.OK("token", "create", "--role", "admin", "--ttl", "1ms")

	// Who may do what is stated here a second time, so that a route cannot be opened by one slip.
	allowed := func(method, path string) []string {
		switch {
		case path == "/agents":
			return []string{"agent"}
		case strings.HasPrefix(path, "/tokens"), strings.HasPrefix(path, "/config"), strings.HasPrefix(path, "/webhooks"), path == "/backup", path == "/inventory":
			return []string{"admin"}
		case strings.HasSuffix(path, "/output"), strings.HasSuffix(path, "/archive"), method != http.MethodGet && (path == "/apply" || strings.HasPrefix(path, "/jobs") || strings.HasPrefix(path, "/leases") || strings.HasPrefix(path, "/services")),
			method != http.MethodGet && (strings.HasPrefix(path, "/vms") || strings.HasPrefix(path, "/images") || strings.HasPrefix(path, "/volumes") || path == "/files"), strings.HasSuffix(path, "/console"),
			method != http.MethodGet && strings.HasPrefix(path, "/secrets/"),
			strings.HasPrefix(path, "/inputs"), path == "/runs/{run}/files", path == "/runs/{run}/leftovers",
			strings.HasSuffix(path, "/power"), strings.HasSuffix(path, "/reimage"):
			return []string{"user", "admin"}
		case method == http.MethodGet, path == "/rules/trial", path == "/sign-in-links":
			return []string{"viewer", "user", "admin"}
		}
		return []string{"admin"}
	}

	var document struct {
		Paths map[string]map[string]json.RawMessage
	}
	_, text := request(t, http.MethodGet, base+"/api/v1/openapi.json", tokens["viewer"], "")
	if err := json.Unmarshal(text, &document); err != nil || len(document.Paths) < 15 {
		t.Fatalf("the route table has %d paths: %v", len(document.Paths), err)
	}
	for path, operations := range document.Paths {
		for method := range operations {
			method = strings.ToUpper(method)
			url := base + api.Prefix + regexp.MustCompile(`\{\w+\}`).ReplaceAllString(path, "none")
			for _, token := range []string{"", "ost_WRONG", revoked.Secret, expired} {
				want := http.StatusUnauthorized
				if path == "/health" {
					want = http.StatusOK
				}
				if got, _ := request(t, method, url, token, "{}"); got != want {
					t.Errorf("%s %s with the token %q: %d, want %d", method, path, token, got, want)
				}
			}
			for role, token := range tokens {
				got, reply := request(t, method, url, token, "{}")
				if may := path == "/health" || slices.Contains(allowed(method, path), role); may == (got == http.StatusForbidden) || got == http.StatusUnauthorized || got >= 500 {
					t.Errorf("%s %s as %s: %d %s", method, path, role, got, reply)
				}
			}
		}
	}
	for _, path := range []string{"/", "/docs", "/openapi.json", "/api/v1/health/../nodes", link.Path} {
		if got, _ := request(t, http.MethodGet, base+path, "", ""); got != http.StatusUnauthorized {
			t.Errorf("%s without a token: %d", path, got)
		}
	}
	if got, _ := request(t, http.MethodGet, base+link.Path, tokens["admin"], ""); got != http.StatusUnauthorized {
		t.Errorf("a link with a token in place of a certificate: %d", got)
	}
}

func TestWorkBelongsToItsOwner(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	s.Server("")
	s.Agent("n1", 1)
	made := s.Run("token", "create", "--role", "user", "--name", "owner")
	if !strings.Contains(made.Stderr, "jobs run with the agent's own powers") {
		t.Errorf("a second user brought no warning: %q", made.Stderr)
	}
	secret := strings.TrimSpace(made.Stdout)
	owner, other := s.With("OSTLER_TOKEN="+secret), s.With("OSTLER_TOKEN="+s.Token("user", "other"))
	id := owner.Submit(`echo $KEY; `+untilFile("never"), "--env", "KEY=hidden")

	other.Refused("belongs to owner", "job", "cancel", id)
	other.Refused("belongs to owner", "job", "retry", id)
	other.Refused("belongs to owner", "job", "logs", id)
	for _, args := range [][]string{{"job", "show", id}, {"job", "list"}, {"events"}, {"node", "show", "n1"}} {
		if out := other.OK(append(args, "-o", "json")...); strings.Contains(out, "hidden") || !strings.Contains(out, id) {
			t.Errorf("another user's %s:\n%s", args, out)
		}
	}
	if j := owner.Job(id); j.State != api.Running || j.Spec.Env["KEY"] != "hidden" {
		t.Errorf("the owner's job: %+v", j)
	}
	owner.OK("job", "cancel", id)

	for table, values := range s.Tables() {
		if bytes.Contains(bytes.Join(values, nil), []byte(secret)) {
			t.Errorf("the table %s holds a token's secret", table)
		}
	}
	files, _ := filepath.Glob(s.Path("home/ostler.db*"))
	for _, file := range files {
		if data, _ := os.ReadFile(file); bytes.Contains(data, []byte(secret)) {
			t.Errorf("%s holds a token's secret", file)
		}
		if info, _ := os.Stat(file); info.Mode().Perm() != 0o600 {
			t.Errorf("%s has the mode %s", file, info.Mode())
		}
	}
}

// linkAs opens a link with a node's own certificate.
func linkAs(t *testing.T, s *rig.Site, node string) *link.AgentConn {
	t.Helper()
	var id struct {
		Addresses            []string
		CA, Key, Certificate string
	}
	text, err := os.ReadFile(s.Path(node + "/agent.json"))
	if err := errors.Join(err, json.Unmarshal(text, &id)); err != nil {
		t.Fatal(err)
	}
	pair, err := tls.X509KeyPair([]byte(id.Certificate), []byte(id.Key))
	if err != nil {
		t.Fatal(err)
	}
	config := link.Pinned(id.CA)
	config.Certificates = []tls.Certificate{pair}
	conn, err := link.Dial(t.Context(), id.Addresses[0], config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Shutdown)
	conn.Send(link.FromAgent{Hello: &link.Hello{Version: link.Version, Instance: "test"}})
	return conn
}

func TestACertificateSpeaksForItsNodeAlone(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	s.Server("")
	s.Agent("n1", 1)
	id := s.Submit(untilFile("go")+"; exit 5", "--no-retry")
	s.Agent("n2", 1).Stop()
	rig.Eventually(t, "n2 has gone", func() bool { return !s.Node("n2").Reachable })

	conn := linkAs(t, s, "n2")
	success := []fleet.Outcome{{Run: s.Job(id).Runs[0].ID, Ended: time.Now()}}
	conn.Send(link.FromAgent{Report: &link.Report{Keepers: []link.Keeper{{ID: "k", Current: true, Outcomes: success}}}})
	conn.Send(link.FromAgent{Outcomes: success})
	rig.Eventually(t, "both are turned away", func() bool { return len(s.Events("run.misreported")) == 2 })
	s.Write("go", "")
	if j := s.Ended(id); j.State != api.Failed || *j.Runs[0].ExitCode != 5 {
		t.Errorf("job %+v", j)
	}

	// A copy of a connected node's folder does not get its link either.
	if first, err := linkAs(t, s, "n1").Receive(time.Minute); err != nil || !strings.Contains(first.Welcome.Refused, "another agent") {
		t.Errorf("a second link for n1: %+v, %v", first.Welcome, err)
	}
}

func TestJoining(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	s.Server("")
	s.Agent("n1", 1)
	join := func(words, name, token string, more ...string) {
		t.Helper()
		s.Refused(words, append([]string{"agent", "--dir", s.Path("joiner"), "--run-as", rig.Me(t), "--name", name, "--join", token}, more...)...)
	}
	join("already enrolled", "n1", s.Token("agent", ""))
	join("the token expired", "n2", s.OK("token", "create", "--role", "agent", "--ttl", "1ms"))
	join("cannot be a node's name", "../n2", s.Token("agent", ""))
	s.Refused("already running", "agent", "--dir", s.Path("n1"))

	stranger := rig.New(t)
	stranger.Server("")
	join("is not the one that made the join token", "n2", s.Token("agent", ""), "--server", stranger.Profile().URL)
	if nodes := rig.JSON[[]api.Node](s, "node", "list"); len(nodes) != 1 {
		t.Errorf("nodes: %+v", nodes)
	}

	// The one port speaks TLS too, to a client that has the site's CA.
	secure := s.With("OSTLER_URL="+strings.Replace(s.Profile().URL, "http:", "https:", 1), "OSTLER_TOKEN="+s.Profile().Token)
	secure.With("OSTLER_CA="+s.Path("home/ca.crt")).OK("node", "list")
	secure.With("OSTLER_CA="+stranger.Path("home/ca.crt")).Refused("set OSTLER_CA", "node", "list")
}

func TestARootAgentConfinesItsJobs(t *testing.T) {
	rig.Require(t, os.Geteuid() == 0, "root")
	t.Parallel()
	s := rig.New(t)
	s.Server("")
	s.Refused("--run-as", "agent", "--dir", s.Path("n1"), "--join", s.Token("agent", ""))
	for _, dir := range []string{filepath.Dir(s.Dir), s.Dir} {
		if err := os.Chmod(dir, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	s.Agent("n1", 1, "--run-as", "nobody")
	if got := s.OK("run", "sh", "-c", "touch mine && id -un"); got != "nobody" {
		t.Errorf("the job ran as %q", got)
	}
	for _, secret := range []string{"n1/agent.json", "home/client.json"} {
		s.Refused("Permission denied", "run", "--no-retry", "cat", s.Path(secret))
	}
	if r := s.Run("token", "create", "--role", "user"); r.Stderr != "" {
		t.Errorf("a needless warning: %s", r.Stderr)
	}
}

func TestALostReplyMakesOneJob(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	s.Server("")
	target, _ := url.Parse(s.Profile().URL)
	var requests atomic.Int32
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ModifyResponse = func(resp *http.Response) error {
		if requests.Add(1)%3 != 0 {
			resp.Body.Close()
			panic(http.ErrAbortHandler)
		}
		return nil
	}
	lossy := httptest.NewServer(proxy)
	defer lossy.Close()
	far := s.With("OSTLER_URL="+lossy.URL, "OSTLER_TOKEN="+s.Profile().Token)

	id := far.OK("run", "--detach", "true")
	if jobs := rig.JSON[[]api.Job](s, "job", "list"); requests.Load() != 3 || len(jobs) != 1 || jobs[0].ID != id || jobs[0].Waiting != "no nodes have joined" {
		t.Errorf("%d requests made the jobs %+v", requests.Load(), jobs)
	}
	s.With("OSTLER_TOKEN="+far.OK("token", "create", "--role", "viewer")).OK("job", "list")
	if tokens := rig.JSON[[]api.Token](s, "token", "list"); len(tokens) != 2 {
		t.Errorf("tokens: %+v", tokens)
	}
}

func TestBadRequests(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	s.Server("")
	p := s.Profile()
	for _, tt := range []struct {
		body   string
		status int
		words  string
	}{
		{`{"command": ["true"], "memry": "1Gi"}`, 422, "memry"},
		{`{"command": "true"}`, 422, "command"},
		{`{"command": ["true"], "array": 1000001}`, 422, "limit of 1000000"},
		{`{"command": ["true"], "workdir": "here"}`, 422, "absolute"},
		{`{"command": ["true"`, 400, "JSON"},
		{`{"command": ["` + strings.Repeat("x", 1<<20) + `"]}`, 422, "limit is 128Ki"},
		{strings.Repeat(" ", 8<<20+1), 413, "limit of 8Mi"},
	} {
		status, reply := request(t, http.MethodPost, p.URL+"/api/v1/jobs", p.Token, tt.body)
		var refusal api.Error
		if err := json.Unmarshal(reply, &refusal); err != nil || status != tt.status || !strings.Contains(refusal.Message, tt.words) || refusal.Remedy == "" {
			t.Errorf("%.50s: %d %.300s", tt.body, status, reply)
		}
	}
	if jobs := s.OK("job", "list", "-o", "json"); jobs != "[]" {
		t.Errorf("jobs: %s", jobs)
	}
}
