package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/test/rig"
	"github.com/ostler-fleet/ostler/test/virt"
)

// An eventSource reads the stream as a browser does.
type eventSource struct {
	t             *testing.T
	url, token    string
	lines         *bufio.Scanner
	lastID, fault string
	events        []api.Event
}

func (s *eventSource) connect() *eventSource {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	s.t.Cleanup(cancel)
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, s.url, nil)
	req.Header.Set("Authorization", "Bearer "+s.token)
	req.Header.Set("Last-Event-ID", s.lastID)
	resp, err := http.DefaultClient.Do(req) //nolint:bodyclose // the context's end closes it
	if err != nil || resp.StatusCode != http.StatusOK {
		s.t.Fatalf("%+v, %v", resp, err)
	}
	s.lines = bufio.NewScanner(resp.Body)
	return s
}

// read takes whole messages until it has n events, or the stream ends.
func (s *eventSource) read(n int) {
	for fields := map[string]string{}; len(s.events) < n && s.lines.Scan(); {
		if name, value, found := strings.Cut(s.lines.Text(), ": "); found {
			fields[name] = value
			continue
		} else if s.lines.Text() != "" {
			continue
		}
		var e api.Event
		if fields["event"] == "error" {
			s.fault = fields["data"]
		} else if s.lastID = fields["id"]; json.Unmarshal([]byte(fields["data"]), &e) == nil {
			s.events = append(s.events, e)
		}
		clear(fields)
	}
}

const untilItEnds = 1 << 30

func TestFollowersResumeAcrossAKill(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	server := s.Server("")
	base, viewer := s.Profile().URL+api.Prefix+"/events/stream", s.Token("viewer", "")
	all := (&eventSource{t: t, url: base + "?after=0", token: viewer}).connect()
	rare := (&eventSource{t: t, url: base + "?kind=server.started", token: viewer}).connect()
	follow := s.Start("events", "--follow", "--limit", "0", "-o", "json")
	rig.Eventually(t, "it follows", func() bool { return follow.Stdout() != "" })

	// The kill falls among writes, and the first of those fills more than a page.
	var nodes strings.Builder
	for i := range 1200 {
		fmt.Fprintf(&nodes, "---\n{kind: Node, name: m%d}\n", i)
	}
	s.OK("apply", "-f", s.Write("nodes.yaml", nodes.String()))
	c, written := s.Client(), make(chan struct{})
	go func() {
		defer close(written)
		for i := range 200 {
			_, _ = c.MarkDown(t.Context(), fmt.Sprint("m", i), "line one\n\ndata: line two")
		}
	}()
	all.read(1220)
	server.Kill()
	all.read(untilItEnds)
	rare.read(untilItEnds)
	s.Server("")
	<-written
	s.OK("node", "add", "last")

	want := rig.JSON[[]api.Event](s, "events", "--limit", "0")
	if all.connect().read(len(want)); !slices.Equal(all.events, want) {
		t.Errorf("the stream gave %d events, which are not the log's %d", len(all.events), len(want))
	}
	if rare.connect().read(1); len(rare.events) != 1 || rare.events[0].Message != "term 2 began, on "+strings.TrimPrefix(s.Profile().URL, "http://") {
		t.Errorf("a stream that had had no event gave %+v", rare.events)
	}
	rig.Eventually(t, "the command has the last", func() bool { return strings.Contains(follow.Stdout(), `"node":"last"`) })
	var printed []api.Event
	for line := range strings.Lines(follow.Stdout()) {
		var e api.Event
		_ = json.Unmarshal([]byte(line), &e)
		printed = append(printed, e)
	}
	if !slices.Equal(printed, want) {
		t.Errorf("the command printed %d events, which are not the log's %d", len(printed), len(want))
	}
}

func TestAStreamEndsWithItsToken(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	s.Server("")
	url := s.Profile().URL + api.Prefix + "/events/stream"
	for query, want := range map[string]int{"?after=x": 422, "?after=a-b-1-1-1": 409, "?job=none": 404} {
		if got, reply := request(t, http.MethodGet, url+query, s.Profile().Token, ""); got != want {
			t.Errorf("%s: %d %s", query, got, reply)
		}
	}
	made := rig.JSON[api.NewToken](s, "token", "create", "--role", "viewer")
	revoked := (&eventSource{t: t, url: url, token: made.Secret}).connect()
	s.OK("token", "revoke", made.ID)
	brief, err := s.Client().CreateToken(t.Context(), api.TokenRequest{Role: "viewer", TTL: "2s"})
	if err != nil {
		t.Fatal(err)
	}
	for _, source := range []*eventSource{revoked, (&eventSource{t: t, url: url, token: brief.Secret}).connect()} {
		if source.read(untilItEnds); len(source.events) > 0 || !strings.Contains(source.fault, `"unauthenticated"`) {
			t.Errorf("it gave %+v, and ended with %q", source.events, source.fault)
		}
	}
}

func TestFailuresCarryTheirCategory(t *testing.T) {
	t.Parallel()
	s, host := rig.New(t), virt.New(t)
	s.Server(vmSettings + "lab: {reimage: {trial: {command: ['false']}}}\n" +
		"errorCategories: {categories: [{name: other, rules: [{onExitCodes: {operator: In, values: [2]}}]}," +
		" {name: mine, rules: [{onExitCodes: {operator: In, values: [1]}, subcategory: one}]}]}")
	s.OK("apply", "-f", s.Write("nodes.yaml", "{kind: Node, name: runner, runner: true}\n---\n{kind: Node, name: m1, resource_class: trial}"))
	s.Agent("runner", 2)
	s.Agent("n1", 3)
	s.Agent("h1", 1, "--libvirt", host.URI())
	s.OK("image", "add", "base", s.Write("base.img", "any bytes"))
	host.Fail("Start", "it broke", virt.Always)

	s.Run("run", "false")
	s.Run("node", "reimage", "m1")
	submitWhole(s, 1, "true")
	s.Run("vm", "boot", "web", "--image", "base", "--memory", "64Mi")
	s.OK("apply", "-f", s.Write("services.yaml", `{kind: Service, name: a, roles: [{name: r, command: ['false'], onFailure: stop-service}]}
---
{kind: Service, name: b, roles: [{name: r, command: ['false'], failures: {threshold: 1, backOff: 10ms}}]}`))
	for _, kind := range []string{"run.failed", "job.failed", "job.requeued", "operation.failed", "vm.failed", "service.failed", "role.paused"} {
		var events []api.Event
		rig.Eventually(t, "there is a "+kind, func() bool { events = s.Events(kind); return len(events) > 0 })
		for _, e := range events {
			if e.Category != "mine" || e.Subcategory != "one" {
				t.Errorf("%+v", e)
			}
		}
	}

	s.Run("run", "sh", "-c", "exit 2")
	if text := s.OK("events", "--kind", "job.failed", "--limit", "1", "-o", "json"); !strings.Contains(text, `"failureCategory": "other"`) || strings.Contains(text, "failureSubcategory") {
		t.Errorf("a failure that has no subcategory: %s", text)
	}
	s.OK("service", "delete", "b")
}

func eventsSince(t *testing.T, c *client.Client, after string) api.EventPage {
	t.Helper()
	page, err := c.Events(client.Patient(t.Context()), client.EventFilter{After: after})
	if err != nil {
		t.Fatal(err)
	}
	return page
}
