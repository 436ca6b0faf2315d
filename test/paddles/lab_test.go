package paddles

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
	"github.com/ostler-fleet/ostler/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// A lab is a real server, with nodes of the class trial that are named n1 and so on.
type lab struct {
	*rig.Site
	t      *testing.T
	server *rig.Process
	admin  caller
}

func newLab(t *testing.T, nodes int, settings string, args ...string) *lab {
	l := &lab{Site: rig.New(t), t: t}
	l.server = l.Server(settings, args...)
	l.admin = l.as("admin", "root")
	for i := range nodes {
		l.admin.must(200, "POST /nodes/", `{"name": "n%d", "machine_type": "trial", "up": true}`, i+1)
	}
	return l
}

// onBoth runs a test on each database, with the server's arguments for it.
func onBoth(t *testing.T, test func(t *testing.T, args ...string)) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, location string) { test(t, "--db", location) })
}

func (l *lab) node(name string) api.Node {
	l.t.Helper()
	n, err := l.Client().Node(l.t.Context(), name)
	if err != nil {
		l.t.Fatal(err)
	}
	return n.Node
}

// A caller makes requests as teuthology does, with a token in its URL.
type caller struct {
	t           *testing.T
	base, token string
}

func (l *lab) as(role, name string) caller {
	return caller{l.t, l.Profile().URL + "/paddles", l.Token(role, name)}
}

func (c caller) send(route, body string) (status int, reply string) {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.base+path, strings.NewReader(body))
	if err != nil {
		return 0, err.Error()
	}
	request.SetBasicAuth("anyone", c.token)
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(data)
}

func (c caller) must(want int, route, format string, args ...any) string {
	c.t.Helper()
	body := fmt.Sprintf(format, args...)
	status, reply := c.send(route, body)
	if status != want {
		c.t.Fatalf("%s %s: status %d, want %d: %s", route, body, status, want, reply)
	}
	return reply
}

func (c caller) lock(want int, name string, locked bool, by, description string) {
	c.t.Helper()
	c.must(want, "PUT /nodes/"+name+"/lock/", `{"locked": %t, "locked_by": %q, "description": %q}`, locked, by, description)
}

// report reports a job as the client does: by POST, and by PUT if it is known.
func (c caller) report(run string, id int, fields string) {
	c.t.Helper()
	body := fmt.Sprintf(`{"name": %q, "job_id": "%d", %s}`, run, id, fields)
	if status, reply := c.send("POST /runs/"+run+"/jobs/", body); status == 400 && strings.Contains(reply, `already exists"`) {
		c.must(200, fmt.Sprintf("PUT /runs/%s/jobs/%d/", run, id), "%s", body)
	} else if status != 200 {
		c.t.Fatalf("reporting %s: %d %s", body, status, reply)
	}
}

type node struct {
	Name, Description string
	Up, Locked        bool
	LockedBy          string `json:"locked_by"`
}

func (c caller) expect(want node) {
	c.t.Helper()
	if got := parse[node](c.t, c.must(200, "GET /nodes/"+want.Name+"/", "")); got != want {
		c.t.Fatalf("the node is %+v, want %+v", got, want)
	}
}

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	return value
}
