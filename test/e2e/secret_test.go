package e2e

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"io"
	"io/fs"
	"net/http"
	"net/http/cookiejar"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
	"github.com/ostler-fleet/ostler/test/rig"
)

// A search looks for one value, as it is and as JSON, SQL or a log might encode it.
type search struct {
	t     *testing.T
	forms []string
}

func searchFor(t *testing.T, value string) search {
	forms := []string{value, hex.EncodeToString([]byte(value))}
	for skip := range 3 { // within a longer text, base64 may meet it at any of three offsets
		forms = append(forms, base64.StdEncoding.EncodeToString([]byte(value[skip:]))[:len(value)])
	}
	return search{t, forms}
}

func (s search) finds(data []byte) bool {
	return slices.ContainsFunc(s.forms, func(form string) bool { return bytes.Contains(data, []byte(form)) })
}

func (s search) in(place string, data []byte) {
	s.t.Helper()
	if s.finds(data) {
		s.t.Errorf("the secret is in %s", place)
	}
}

// under searches every file in a folder, and returns their names.
func (s search) under(dir string) (names []string) {
	s.t.Helper()
	_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			data, _ := os.ReadFile(path) // it may have gone since
			s.in(path, data)
			names = append(names, d.Name())
		}
		return nil
	})
	return names
}

func (s search) inBackup(path string) {
	s.t.Helper()
	data, _ := os.ReadFile(path)
	_, packed, _ := bytes.Cut(data, []byte("\n"))
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		s.t.Fatal(err)
	}
	r.Multistream(false)
	rows, err := io.ReadAll(r)
	if err != nil || !bytes.Contains(rows, []byte(`"sealed"`)) {
		s.t.Fatalf("the backup has no table of secrets: %v", err)
	}
	s.in("the backup", rows)
}

// inReplies asks every GET route, with each of the given values for its parameters.
func (s search) inReplies(p client.Profile, values map[string][]string) (all []byte) {
	s.t.Helper()
	var document struct {
		Paths map[string]map[string]json.RawMessage
	}
	_, text := request(s.t, http.MethodGet, p.URL+api.Prefix+"/openapi.json", p.Token, "")
	if err := json.Unmarshal(text, &document); err != nil {
		s.t.Fatal(err)
	}
	parameter := regexp.MustCompile(`\{(\w+)\}`)
	var ask func(path string)
	ask = func(path string) {
		m := parameter.FindStringSubmatch(path)
		if m == nil {
			_, reply := request(s.t, http.MethodGet, p.URL+api.Prefix+path, p.Token, "")
			s.in("the reply to "+path, reply)
			all = append(all, reply...)
			return
		}
		for _, value := range append(values[m[1]], "none") {
			ask(strings.Replace(path, m[0], value, 1))
		}
	}
	for path, operations := range document.Paths {
		if operations["get"] != nil {
			ask(path)
		}
	}
	return all
}

// browse returns what gets a page as the browser that follows a sign-in link.
func browse(t *testing.T, s *rig.Site) func(path string) []byte {
	jar, _ := cookiejar.New(nil)
	browser, base := &http.Client{Jar: jar}, s.Profile().URL
	get := func(path string) []byte {
		t.Helper()
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, base+path, nil)
		if err != nil {
			t.Fatal(err)
		}
		resp, err := browser.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		page, err := io.ReadAll(resp.Body)
		if err != nil || resp.StatusCode == http.StatusUnauthorized || resp.StatusCode >= 500 {
			t.Fatalf("%s: status %d, %v", path, resp.StatusCode, err)
		}
		return page
	}
	get(strings.TrimPrefix(s.OK("web"), base))
	return get
}

// inPages follows every link, from the given pages on, and returns each page by its path.
func (s search) inPages(get func(string) []byte, paths ...string) map[string][]byte {
	s.t.Helper()
	link, pages := regexp.MustCompile(`href="(/[^"#?]*)`), make(map[string][]byte)
	for ; len(paths) > 0; paths = paths[1:] {
		if _, seen := pages[paths[0]]; !seen {
			pages[paths[0]] = get(paths[0])
			s.in("the page "+paths[0], pages[paths[0]])
			for _, m := range link.FindAllSubmatch(pages[paths[0]], -1) {
				paths = append(paths, string(m[1]))
			}
		}
	}
	return pages
}

func setSecret(t *testing.T, s *rig.Site, name, input string, flags ...string) {
	t.Helper()
	cmd := s.Command(append([]string{"secret", "set", name}, flags...)...)
	cmd.Stdin = strings.NewReader(input)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestASecretIsFoundNowhere(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	server, agent := s.Server(""), s.Agent("n1", 2)
	value := rand.Text()
	look := searchFor(t, value)
	for pad := range 3 {
		if !look.finds([]byte(base64.StdEncoding.EncodeToString([]byte("ab"[:pad] + value)))) {
			t.Fatal("the search would miss the secret in base64")
		}
	}
	setSecret(t, s, "planted", value+"\n")

	// The runs leave what they were given outside the folders that are searched, to show that they had it.
	const script = `echo "$PLANTED $(cat $OSTLER_SECRETS/f)" >> had; echo "out $PLANTED"; cat $OSTLER_SECRETS/f >&2; echo "last $PLANTED" > $OSTLER_TERMINATION_LOG; exit 3`
	job := s.Ended(s.Submit(script, "--no-retry", "--secret", "planted", "--secret-file", "planted=f"))
	s.OK("apply", "-f", s.Write("leaky.yaml", `
kind: Service
name: leaky
roles:
  - {name: r, workdir: '`+s.Dir+`', onFailure: stop-service, secrets: [planted, {name: planted, file: f}], command: [sh, -c, '`+script+`']}`))
	rig.Eventually(t, "the service has failed", func() bool { return len(s.Events("service.failed")) > 0 })
	if had := s.Lines("had"); !slices.Equal(had, []string{value + " " + value, value + " " + value}) {
		t.Fatalf("the runs had %q", had)
	}
	var runs, pages []string
	for _, e := range s.Events("run.failed") {
		if runs, pages = append(runs, e.Run), append(pages, "/runs/"+e.Run, "/runs/"+e.Run+"/log", "/runs/"+e.Run+"/output"); !strings.Contains(e.Message, "last ***") {
			t.Errorf("the failure is %q", e.Message)
		}
	}

	for _, args := range [][]string{{"events"}, {"status"}, {"secret", "list"}, {"job", "show", job.ID}, {"service", "show", "leaky"}, {"job", "logs", job.ID}, {"service", "logs", "leaky"}} {
		r := s.Run(args...)
		if look.in("ostler "+strings.Join(args, " "), []byte(r.Stdout+r.Stderr)); slices.Contains(args, "logs") && !strings.Contains(r.Stdout, "out ***") {
			t.Errorf("ostler %s: %+v", args, r)
		}
	}
	replies := look.inReplies(s.Profile(), map[string][]string{"job": {job.ID}, "run": runs, "service": {"leaky"}, "node": {"n1"}})
	if !bytes.Contains(replies, []byte("last ***")) || !bytes.Contains(replies, []byte(`"name":"planted"`)) {
		t.Error("the replies tell of neither the failure nor the secret")
	}
	seen := look.inPages(browse(t, s), append(pages, "/")...)
	for path, want := range map[string]string{"/secrets": "service leaky", "/jobs/" + job.ID: "last ***", "/services/leaky": "last ***", "/runs/" + runs[0] + "/output": "out ***"} {
		if !bytes.Contains(seen[path], []byte(want)) {
			t.Errorf("the page %s does not have %q", path, want)
		}
	}
	if r := s.Run("backup", "site.backup"); !strings.Contains(r.Stderr, "apart from the backups") {
		t.Errorf("backup: %+v", r)
	}
	look.inBackup(s.Path("site.backup"))
	if files := look.under(s.Path("home")); s.DB == "" && (!slices.Contains(files, "ostler.db") || !slices.Contains(files, "ostler.db-wal")) {
		t.Errorf("the home has %q", files)
	}
	for table, values := range s.Tables() {
		look.in("the table "+table, bytes.Join(values, nil))
	}
	if info, err := os.Stat(s.Path("home/secret.key")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the key: %v, %v", info, err)
	}
	look.under(s.Path("n1"))
	look.in("the agent's log", []byte(agent.Stop().Stderr))
	look.in("the server's log", []byte(server.Stop().Stderr))
	rig.Eventually(t, "the keeper has retired", func() bool { return len(rig.Processes(s.Path("n1"))) == 0 })
	look.under(s.Path("n1"))
	look.under(s.Path("home"))
}

func TestWhoseWorkTakesASecret(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	s.Server("")
	ann, bob := s.With("OSTLER_TOKEN="+s.Token("user", "ann")), s.With("OSTLER_TOKEN="+s.Token("user", "bob"))
	setSecret(t, ann, "key", "anns-value")
	bob.Refused("ann shares no secret named key with bob", "run", "--secret", "ann/key", "true")
	s.Refused("ann shares no secret named key with admin", "run", "--secret", "ann/key", "true")
	if listed := bob.OK("secret", "list", "-o", "json"); listed != "[]" {
		t.Errorf("bob sees %s", listed)
	}

	ann.OK("secret", "share", "key", "bob")
	bob.Refused("bob has no secret named key", "run", "--secret", "key", "true")
	bob.Refused("belongs to ann", "secret", "remove", "ann/key")
	setSecret(t, bob, "key", "bobs-value", "--share", "everyone")
	first := bob.Submit(`echo $KEY $HERS > had; `+untilFile("go"), "--secret", "key", "--secret", "ann/key=HERS")
	second := bob.Submit("touch started", "--secret", "ann/key")
	ann.Refused("in use by job", "secret", "remove", "key")

	// An admin who applies another's service does not lend it secrets.
	setSecret(t, s, "admins", "admins-value")
	bob.OK("apply", "-f", s.Write("app.yaml", "{kind: Service, name: app, roles: [{name: r, count: 0, command: ['true'], secrets: [key]}]}"))
	s.Refused("bob has no secret named admins", "apply", "-f", s.Write("app.yaml", "{kind: Service, name: app, roles: [{name: r, count: 0, command: ['true'], secrets: [admins]}]}"))
	bob.Refused("in use by job "+first[:8]+", service app", "secret", "remove", "key")

	agent := s.Agent("n1", 1)
	rig.Eventually(t, "the first job has started", func() bool { return slices.Equal(s.Lines("had"), []string{"bobs-value anns-value"}) })
	ann.OK("secret", "unshare", "key")
	ann.OK("secret", "remove", "key")
	agent.Kill()
	s.Agent("n1", 1)
	s.Write("go", "")
	if j := s.Ended(first); j.State != api.Succeeded {
		t.Errorf("the job that had started: %+v", j)
	}
	if j := s.Ended(second); j.Subcategory != "secret-refused" || len(j.Runs) != 1 || j.Runs[0].Blame != "job" || exists(s.Path("started")) {
		t.Errorf("the job that had not: %+v", j)
	}
}

func TestASiteWithoutItsSecretKey(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, db string) {
		s := rig.New(t)
		key := s.Path("kept.key")
		start := func() *rig.Process { return s.Server("", "--db", db, "--secret-key", key) }
		server := start()
		s.Agent("n1", 2)
		setSecret(t, s, "key", "old-value")
		s.OK("apply", "-f", s.Write("app.yaml", "{kind: Service, name: app, roles: [{name: r, workdir: '"+s.Dir+"', secrets: [key], command: [sh, -c, 'echo $KEY >> had; exec sleep 1000']}]}"))
		defer s.Run("service", "delete", "app")
		live, queued := s.Submit("echo $KEY >> had; "+untilFile("go"), "--secret", "key"), s.Submit("touch started", "--secret", "key")
		rig.Eventually(t, "two runs have started", func() bool { return len(s.Lines("had")) == 2 })

		server.Kill()
		if err := os.Rename(key, key+".away"); err != nil {
			t.Fatal(err)
		}
		server = start()
		rig.Eventually(t, "the agent is back", func() bool { return s.Node("n1").Reachable })
		s.Refused("kept.key is missing", "secret", "set", "another", "value")
		s.Refused("kept.key is missing", "run", "--secret", "key", "true")
		if status := s.OK("status"); exists(key) || !strings.Contains(status, "secret key: failed") || !strings.Contains(server.Stderr(), "kept.key is missing") {
			t.Errorf("a key was made, or nobody was told:\n%s", status)
		}
		s.Write("go", "")
		if j := s.Ended(live); j.State != api.Succeeded {
			t.Errorf("the job that had started: %+v", j)
		}
		if j := s.Ended(queued); j.Subcategory != "secret-unavailable" || j.Runs[0].Blame != "platform" || !strings.Contains(j.Runs[0].Message, "kept.key is missing") || exists(s.Path("started")) {
			t.Errorf("the job that had not: %+v", j)
		}
		if failed := s.Events("run.failed"); len(failed) != 1 {
			t.Errorf("failures: %+v", failed)
		}

		// An instance that cannot start backs off.
		s.OK("service", "scale", "app", "r", "2")
		rig.Eventually(t, "the new instance has failed", func() bool { return len(s.Events("run.failed")) > 1 })
		if app := s.OK("service", "show", "app"); !strings.Contains(app, "back") {
			t.Errorf("the service:\n%s", app)
		}
		s.OK("service", "scale", "app", "r", "1")

		s.Write("kept.key", base64.StdEncoding.EncodeToString(make([]byte, 32)))
		s.Refused("is not the one", "secret", "set", "key", "value")
		s.Write("kept.key", "nonsense")
		s.Refused("not 32 bytes", "secret", "reset-key", "--force")
		if err := os.Rename(key+".away", key); err != nil {
			t.Fatal(err)
		}
		s.OK("run", "--secret", "key", "sh", "-c", "test $KEY = old-value")
		s.Refused("has the key", "secret", "reset-key", "--force")

		if err := os.Remove(key); err != nil {
			t.Fatal(err)
		}
		s.OK("secret", "reset-key", "--force")
		s.Refused("was lost with the old secret key", "run", "--secret", "key", "true")
		setSecret(t, s, "key", "new-value")
		s.OK("run", "--secret", "key", "sh", "-c", "test $KEY = new-value")
	})
}
