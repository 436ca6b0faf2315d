package web

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/test/rig"
)

func example(t *testing.T, name string) string {
	path, err := filepath.Abs("../../examples/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestABlackHoleIsSeenAndBroughtUp(t *testing.T) {
	t.Parallel()
	needChromium(t)
	s := rig.New(t)
	up := s.Start("up", "--listen", s.Listen, "--nodes", "4").Ready()
	var link string
	rig.Eventually(t, "it prints a link", func() bool {
		link = regexp.MustCompile(`http\S+sign-in\S+ `).FindString(up.Stderr())
		return link != ""
	})
	b := newBrowser(t, s)
	b.visit(strings.TrimSpace(link))
	b.sees("#urgent", "Nothing needs a person")
	eval[bool](b, `window.neverReloaded = true`)
	b.typeIn("#find", "half a thought")

	s.OK("apply", "-f", example(t, "bad-disk.yaml"))
	b.sees("#urgent", "node4")
	b.sees("#node-node4", "down")
	b.sees("#failures", "nonzero_exit")
	b.until(`window.neverReloaded && document.activeElement.value === "half a thought"`)

	b.press("nonzero_exit")
	b.sees("td", "run.failed")
	b.press("Fleet")
	b.press("convicting runs")
	b.sees("#verdict", "nonzero_exit")
	if shown, want := eval[int](b, `document.querySelectorAll("#verdict tbody tr").length`), len(s.Node("node4").Convicting); shown != want {
		t.Errorf("it shows %d convicting runs, of %d", shown, want)
	}
	b.press("attempt 1")
	b.sees(".run", "the node’s fault")
	b.sees(".run", `category "nonzero_exit" rule 0`)
	s.OK("job", "cancel", "bad-disk")
	s.Ended("bad-disk")

	b.press("Sign out")
	b.sees("h1", "Sign in")
	b.visit(strings.TrimSpace(link))
	b.sees("main", "link has been used")

	// A shared address leads there once its visitor has signed in.
	b.visit("/nodes/node4")
	b.typeIn("[name=token]", s.Token("viewer", "watcher")+"\r")
	b.sees("main", "Only an admin may")
	if status := eval[int](b, `fetch("/nodes/node4/up", {method: "POST"}).then(r => r.status)`); status != http.StatusForbidden || s.Node("node4").State != "down" {
		t.Errorf("a viewer's try gave %d", status)
	}

	b.visit(s.With("OSTLER_URL="+b.base, "OSTLER_TOKEN="+s.Token("admin", "operator")).OK("web"))
	b.typeIn("#find", "node4\r")
	b.press("Bring up")
	b.sees("h1 .state", "up")
	if events := s.Events("node.up"); len(events) != 1 || events[0].Actor != "operator" {
		t.Errorf("the events are %+v", events)
	}

	// What is being typed outlasts the page's updates.
	b.press("Mark down…")
	b.typeIn("[name=reason]", "its disk")
	s.OK("node", "set", "node4", "--resource-class", "spare")
	b.sees(".head", "Class spare")
	b.until(`document.activeElement.name === "reason"`)
	b.press("Drain")
	b.sees("#holds", "its disk")
	if holds := s.Node("node4").Holds; len(holds) != 1 || !holds[0].Drain {
		t.Errorf("the holds are %+v", holds)
	}
}

func TestAJobIsFollowedCancelledAndRetried(t *testing.T) {
	t.Parallel()
	needChromium(t)
	s := rig.New(t)
	server := s.Server("")
	s.Agent("n1", 1)
	b := newBrowser(t, s)
	b.visit(s.OK("web"))
	id := s.Submit(`echo "first of $OSTLER_ATTEMPT"; until [ -e go ]; do sleep 0.02; done; [ $OSTLER_ATTEMPT = 1 ] && echo sec''ond && sleep 600; echo 'no licence for seat' 7; exit 1`)
	b.visit("/jobs/" + id[:8])
	b.sees(".log", "first of 1")

	server.Kill()
	b.sees("#stale", "does not answer")
	s.Server("")
	s.Write("go", "")
	b.sees(".log", "first of 1\nsecond")
	b.until(`document.getElementById("stale").hidden`)

	b.press("Cancel…")
	b.press("Cancel the job")
	b.sees("h1 .state", "cancelled")
	b.press("Retry")
	b.sees("h1 .state", "failed")
	b.sees(".log", "no licence for seat 7")
	b.sees(".hint", "Read the end of the output")

	b.press("Unlabelled")
	b.sees(".draft", "no licence for seat")
	b.press("Try on history")
	b.sees("#result", "relabel 1 of the latest 1 failure")
	b.typeIn("textarea", "- colour: red\r")
	b.press("Try on history")
	b.sees(".alert", "colour")
	b.until(`document.querySelector("textarea").value.includes("no licence")`)
}

func TestMarkupStaysText(t *testing.T) {
	t.Parallel()
	needChromium(t)
	const markup = `</title></pre></textarea>"'><img class=planted src=x onerror=alert(1)><script>alert(1)</script>`
	s := rig.New(t)
	s.Server("")
	s.Agent("n1", 1)
	id := s.Submit(`printf '%s\n' "$TEXT" | tee "$OSTLER_TERMINATION_LOG"; exit 1`, "--name", markup, "--env", "TEXT="+markup)
	run := s.Ended(id).Runs[0].ID
	s.OK("node", "add", "spare")
	s.OK("lease", "take", "spare", "--description", markup)
	s.OK("node", "down", "n1", "--reason", markup)
	b := newBrowser(t, s)
	b.visit(s.OK("web"))
	const start = "</title></pre></textarea>"
	for path, selector := range map[string]string{
		"/": "#other", "/nodes/n1": "#holds", "/nodes/spare": "#lease", "/jobs": "td", "/jobs/" + id: ".log", "/runs/" + run: ".message", "/runs/" + run + "/output": "body",
		"/faults": "th", "/unlabelled": ".message", "/leases": "td", "/events": "td", "/find?q=" + start: "td", "/find?q=" + run[:8]: ".message", "/jobs?sort=" + start: ".alert",
	} {
		b.visit(path)
		b.sees(selector, start)
		if eval[bool](b, `document.querySelector(".planted, body script") !== null`) {
			t.Errorf("%s has the markup as markup", path)
		}
	}
	// It also comes by an update.
	b.visit("/nodes/spare")
	eval[bool](b, `!getSelection().selectAllChildren(document.querySelector("h1"))`)
	s.OK("node", "down", "spare", "--reason", markup)
	b.sees("#stale", "paused")
	eval[bool](b, `!getSelection().removeAllRanges()`)
	b.sees("#holds", markup)
}

func TestOtherSitesAreKeptOut(t *testing.T) {
	t.Parallel()
	needChromium(t)
	s := rig.New(t)
	s.Server("")
	s.OK("node", "add", "n1")
	b := newBrowser(t, s)
	b.visit(s.OK("web"))

	// On the server's own host it is of the same site, so the browser sends the cookie.
	other := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><form method="post" action="%s/nodes/n1/down"><input name="reason" value="x"><button>Win a prize</button></form>`, b.base)
	}))
	other.Listener.Close()
	other.Listener = listen(t, s.Listen)
	other.Start()
	defer other.Close()
	b.visit(other.URL)
	b.press("Win a prize")
	b.sees(".alert", "came from a page of another site")
	if n := rig.JSON[api.Node](s, "node", "show", "n1"); n.State != "up" {
		t.Errorf("the node is %s", n.State)
	}

	for _, path := range []string{"/", "/api/v1/health"} {
		b.visit("http://" + rebound + b.base[strings.LastIndex(b.base, ":"):] + path)
		b.sees("body", "does not answer to the name")
	}
}
