package web

import (
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/test/rig"
)

func TestAPageLiftsOnlyTheHoldsThatItShowed(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	s.Server("")
	s.OK("node", "add", "n1")
	s.OK("node", "down", "n1", "--reason", "maintenance")
	v := signedIn(t, s, s.Profile().Token)
	// forms returns what the page's forms would send: that for all of its holds, and then any for one hold.
	forms := func() (all []url.Values) {
		for _, match := range regexp.MustCompile(`name="holds" value="([^"]*)"`).FindAllStringSubmatch(v.ask("/nodes/n1", nil).body, -1) {
			all = append(all, url.Values{"holds": {match[1]}})
		}
		return all
	}
	wantHolds := func(want string) {
		t.Helper()
		var reasons []string
		for _, h := range s.Node("n1").Holds {
			reasons = append(reasons, h.Reason)
		}
		if got := strings.Join(reasons, ", "); got != want {
			t.Fatalf("the holds are %q, want %q", got, want)
		}
	}

	stale := forms()[0]
	s.OK("node", "down", "n1", "--reason", "awaiting RMA")
	for range 2 {
		v.ask("/nodes/n1/up", stale)
		wantHolds("awaiting RMA")
	}
	v.ask("/nodes/n1/up", url.Values{})
	wantHolds("awaiting RMA")

	s.OK("node", "down", "n1", "--reason", "fan")
	s.OK("node", "down", "n1", "--reason", "cable")
	fan := forms()[2]
	fan.Set("only", "1")
	v.ask("/nodes/n1/up", fan)
	wantHolds("awaiting RMA, cable")
	v.ask("/nodes/n1/up", forms()[0])
	wantHolds("")
}

func TestAPageSaysWhenItHasGuessedAJob(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	s.Server("")
	s.With("OSTLER_TOKEN="+s.Token("user", "ann")).Submit("true", "--name", "prepare")
	const note = "You have no job of that name, so this is <bdi>ann/prepare</bdi>"
	viewer := signedIn(t, s, s.Token("viewer", "vi"))
	for address, want := range map[string]bool{"/jobs/prepare": true, "/events?job=prepare": true, "/jobs/ann%2Fprepare": false} {
		if page := viewer.ask(address, nil); page.status != 200 || strings.Contains(page.body, note) != want {
			t.Errorf("%s: %d\n%s", address, page.status, page.body)
		}
	}
	if page := signedIn(t, s, s.Token("user", "bob")).ask("/jobs/prepare", nil); page.status != 404 {
		t.Errorf("another user gets %d", page.status)
	}
}
