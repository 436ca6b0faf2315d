package docs

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/test/rig"
)

func TestPagesRun(t *testing.T) {
	t.Parallel()
	require(t, "bash")
	var pages errgroup.Group
	pages.SetLimit(4) // more than t.Parallel would, since they mostly wait
	for _, p := range manual(t) {
		if len(p.blocks) > 0 {
			pages.Go(func() error {
				t.Run(p.name, func(t *testing.T) { newReader(t, p).read(p) })
				return nil
			})
		}
	}
	must(t, pages.Wait())
}

// A reader goes through a page from the top, on a site that is theirs alone, in a folder that has examples/ and deploy/.
type reader struct {
	*terminal
	fixture *fixture
	listen  string
	stopped bool // the server is meant to be away
}

func newReader(t *testing.T, p *page) *reader {
	site := rig.New(t)
	repository, err := filepath.Abs(root)
	must(t, err)
	r := &reader{listen: site.Listen, fixture: readFixture(t, p)}
	r.terminal = newTerminal(t, site.Dir, filepath.Join(repository, "test/docs/testdata/bin")+":"+os.Getenv("PATH"))
	r.stdin = "typed by the reader\n"
	r.env = append(r.env, "REPOSITORY="+repository, "RECEIVER="+receiver(t), "TESTERS_CACHE="+rig.GoCache(t))
	for _, folder := range []string{"examples", "deploy"} {
		must(t, os.CopyFS(r.path("work/"+folder), os.DirFS(filepath.Join(root, folder))))
	}
	for _, file := range r.fixture.files {
		r.save(file.Name, string(file.Data))
	}
	return r
}

// receiver is a webhook's other end. It takes tests, and refuses all other events.
func receiver(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); !strings.Contains(string(body), "webhook.tested") {
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func (r *reader) read(p *page) {
	defer r.endWork()
	for _, b := range p.blocks {
		if b.file != "" {
			r.save(b.file, b.text)
		}
		switch {
		case b.notRun != "":
		case b.language == "yaml":
			r.prepare(b.text)
			r.checkYAML(b)
		case b.language == "json" && !json.Valid([]byte(b.text)):
			r.t.Errorf("%s: this is not JSON", b.at)
		}
		for _, c := range b.commands {
			if b.fate(c) != "run" {
				continue
			}
			if err := confined(c); err != nil {
				r.t.Fatalf("%s: %s\n%v. If the block cannot be run, put this above it: <!-- not run: REASON -->", c.at, c.text, err)
			}
			r.prepare(c.text)
			r.enter(c, b.exits)
		}
	}
	if p.name != setUpPage {
		r.fixture.finish()
	}
}

func (r *reader) prepare(text string) {
	for _, c := range r.fixture.prepare(text) {
		if c.text == "stop-server" {
			r.stop("server")
			r.stopped = true
		} else if programs, ok := strings.CutPrefix(c.text, "needs "); ok {
			require(r.t, strings.Fields(programs)...)
		} else {
			r.enter(c, 0)
		}
	}
}

var (
	listenFlag  = regexp.MustCompile(` --listen \S+`)
	offline     = regexp.MustCompile(`^(explain|audit|config (check|default)|example|version)\b`)
	startsASite = regexp.MustCompile(`\bostler (up|server)\b`)
)

// enter runs a command, after starting a site if the page has not. A server listens on the reader's own loopback address.
func (r *reader) enter(c command, status int) string {
	r.t.Helper()
	for _, call := range c.calls {
		if call[0] == "jq" || call[0] == "curl" {
			require(r.t, call[0])
		}
	}
	c.text = strings.ReplaceAll(c.text, fromSource, "ostler")
	if c.starts() == "server" {
		c.text = startsASite.ReplaceAllString(listenFlag.ReplaceAllString(c.text, ""), "$0 --listen "+r.listen)
		r.stopped = false
	} else if slices.ContainsFunc(c.ostlerCalls(), asksAServer) && r.running["server"] == nil && !r.stopped {
		r.own("ostler up --nodes 2 --slots 2")
	}
	return r.run(c, status)
}

// asksAServer is false for the commands that the manual says need none.
func asksAServer(args []string) bool {
	return !offline.MatchString(strings.Join(args, " "))
}

// own enters a command of the test's own.
func (r *reader) own(text string) string {
	r.t.Helper()
	commands, err := readScript(piece{text, "the test:1"})
	must(r.t, err)
	return r.enter(commands[0], 0)
}

var hasKind = regexp.MustCompile(`(?m)^kind: `)

func (r *reader) checkYAML(b block) {
	check := "ostler config check"
	if hasKind.MatchString(b.text) {
		check = "ostler apply --dry-run -f"
	} else if strings.HasPrefix(b.text, "- name:") {
		check = "ostler rules test"
	}
	name := "block-at-" + filepath.Base(strings.ReplaceAll(b.at, ":", "-")) + ".yaml"
	r.save(name, b.text)
	r.own(check + " " + name)
}

// endWork ends what the page has left running, which would outlive its site.
func (r *reader) endWork() {
	if r.running["server"] == nil || r.t.Failed() {
		return
	}
	var services []api.Service
	must(r.t, json.Unmarshal([]byte(r.own("ostler service list -o json")), &services))
	for _, s := range services {
		r.own("ostler service delete " + s.Name)
	}
	var jobs []api.Job
	must(r.t, json.Unmarshal([]byte(r.own("ostler job list -o json")), &jobs))
	for _, j := range jobs {
		if j.State == "queued" || j.State == "running" {
			r.own("ostler job cancel " + j.ID + " || true") // it may have ended since
			r.own("ostler job wait " + j.ID + " || true")
		}
	}
}
