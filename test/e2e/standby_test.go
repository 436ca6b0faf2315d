package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
	"github.com/ostler-fleet/ostler/test/rig"
)

// A peer is one of a site's servers, with the command line of its machine.
type peer struct {
	*rig.Site
	server *rig.Process
	shared string
}

// newLeader starts a site on PostgreSQL, to which standbys can be added.
func newLeader(t *testing.T) *peer {
	p := &peer{Site: rig.New(t), shared: t.TempDir()}
	t.Parallel()
	p.DB = storetest.Postgres(t)
	p.start("")
	return p
}

func (p *peer) start(settings string) { p.server = p.Server(settings, "--shared", p.shared) }

func (p *peer) standby(t *testing.T, settings string) *peer {
	other := &peer{Site: rig.New(t), shared: p.shared}
	other.DB = p.DB
	other.start(settings)
	return other
}

func (p *peer) address() string { return strings.TrimPrefix(p.Profile().URL, "http://") }

func (p *peer) states() (states []string) {
	for _, s := range rig.JSON[[]api.Server](p.Site, "server", "list") {
		states = append(states, s.Addresses[0]+" "+s.State)
	}
	return states
}

func TestAStandbyTakesOver(t *testing.T) {
	a := newLeader(t)
	a.Agent("n1", 3) // before there is a standby, so it has to learn of one
	a.OK("secret", "set", "word", "swordfish")
	job := a.Submit("echo $OSTLER_TASK >> began; "+untilFile("go"), "--no-retry", "--array", "4")
	a.OK("apply", "-f", a.Write("service.yaml", fmt.Sprintf(`{kind: Service, name: web, roles: [{name: main, count: 1, command: [sh, -c, 'echo up >> %s; exec sleep 600']}]}`, a.Path("instances"))))
	awaitLines(t, a.Site, "began", 3)
	b := a.standby(t, "nodes: {gracePeriod: 7m}\n")
	if got, want := b.states(), []string{a.address() + " leader", b.address() + " standby"}; !slices.Equal(got, want) {
		t.Errorf("the servers are %q, want %q", got, want)
	}
	if config, err := a.Client().Config(t.Context()); err != nil || !strings.Contains(config.Text, "7m") {
		t.Errorf("the standby's settings are not in force: %+v, %v", config, err)
	}
	resp, err := http.DefaultTransport.RoundTrip(must(http.NewRequestWithContext(t.Context(), http.MethodGet, b.Profile().URL+"/paddles/nodes/?up=true", nil)))
	if err != nil || resp.Body.Close() != nil || resp.StatusCode != http.StatusTemporaryRedirect || resp.Header.Get("Location") != a.Profile().URL+"/paddles/nodes/?up=true" {
		t.Errorf("the standby answered %+v, %v", resp, err)
	}
	for p, want := range map[*peer]string{a: "\nostler_leading 1", b: "\nostler_leading 0"} {
		if _, text := request(t, http.MethodGet, p.Profile().URL+"/metrics", a.Profile().Token, ""); !strings.Contains(string(text), want) {
			t.Errorf("the metrics lack %q:\n%s", want, text)
		}
	}
	laptop := a.With("OSTLER_HOME="+a.Path("laptop"), "OSTLER_URL="+a.Profile().URL, "OSTLER_TOKEN="+a.Token("user", "ann"))
	laptop.OK("node", "list")
	waiter := a.Start("job", "wait", job)
	rig.Eventually(t, "all know of the standby", func() bool {
		return strings.Contains(strings.Join(a.Lines("n1/agent.json"), ""), b.address()) && slices.Contains(a.Profile().Servers, b.address()) && waiter.Stderr() != ""
	})

	a.server.Kill()
	killed := time.Now()
	a.OK("node", "add", "after")
	t.Logf("a write succeeded %s after the leader was killed", time.Since(killed))
	a.Write("go", "")
	if r := waiter.Wait(); r.Status != 0 {
		t.Errorf("job wait: %+v", r)
	}
	checkOnce(t, laptop.Job(job), a.Lines("began"), 4)
	if out := b.OK("run", "--secret", "word", "--", "sh", "-c", "echo ${#WORD}"); out != "9" {
		t.Errorf("the new leader gave the secret's length as %q", out)
	}
	awaitLines(t, a.Site, "instances", 1)

	// It comes back as a standby, and is handed the lease when the other stops.
	a.start("")
	rig.Eventually(t, "both are listed", func() bool {
		return slices.Equal(a.states(), []string{b.address() + " leader", a.address() + " standby"})
	})
	a.Refused("still there", "server", "forget", a.address())
	b.server.Stop()
	b.OK("run", "true")
	if got := a.Lines("instances"); len(got) != 1 || len(a.Events("restore.began")) > 0 {
		t.Errorf("the instance started %d times; restore mode: %+v", len(got), a.Events("restore.began"))
	}
	a.OK("service", "delete", "web")

	a.Exec(`UPDATE servers SET seen_at = seen_at - 60000000 WHERE address = $1`, b.address())
	rig.Eventually(t, "it is missed", func() bool { return strings.Contains(a.Run("status").Stdout, "server forget "+b.address()) })
	if a.OK("server", "forget", b.address()); a.Events("server.forgotten")[0].Actor != "admin" {
		t.Error("the event has no actor")
	}
	rig.Eventually(t, "it is forgotten", func() bool { return !strings.Contains(strings.Join(a.Lines("n1/agent.json"), ""), b.address()) })
}

func TestALeaderThatWakesDoesNothing(t *testing.T) {
	a := newLeader(t)
	a.Agent("n1", 2)
	b := a.standby(t, "")
	rig.Eventually(t, "the leader knows of the standby", func() bool { return len(a.states()) == 2 })
	// This client knows only the frozen server, in whose socket its request waits.
	stale, err := client.New(client.Profile{URL: a.Profile().URL, Token: a.Profile().Token})
	if err != nil {
		t.Fatal(err)
	}
	defer stale.Close()
	a.server.Signal(syscall.SIGSTOP)
	submitted := make(chan error, 1)
	go func() {
		_, err := stale.Submit(t.Context(), api.JobSpec{Name: "stale", Command: []string{"sh", "-c", "echo ran >> " + a.Path("stale")}})
		submitted <- err
	}()
	a.OK("node", "down", "n1", "--reason", "after the takeover") // this one starts at the frozen server too
	a.server.Signal(syscall.SIGCONT)
	if err := <-submitted; err != nil {
		t.Fatal(err)
	}
	rig.Eventually(t, "the agent has found the new leader", func() bool { return len(b.Events("node.connected")) == 2 })
	if j := b.Job("stale"); len(j.Runs) > 0 || len(a.Lines("stale")) > 0 {
		t.Errorf("work was started on a node that is down: %+v", j)
	}
	b.OK("node", "up", "n1")
	if b.OK("job", "wait", "stale"); len(a.Lines("stale")) != 1 || a.states()[0] != b.address()+" leader" {
		t.Errorf("it ran %d times, and the servers are %q", len(a.Lines("stale")), a.states())
	}
}

func TestServersThatStartTogetherMakeOneSite(t *testing.T) {
	location := storetest.Postgres(t)
	t.Parallel()
	var peers []*peer
	for range 3 {
		p := &peer{Site: rig.New(t)}
		p.DB = location
		p.server, peers = p.Start("server", "--listen", p.Listen), append(peers, p)
	}
	var leaders int
	for i, p := range peers {
		p.server.Ready()
		p.OK("node", "add", fmt.Sprint("n", i))
		if status, _ := request(t, http.MethodGet, p.Profile().URL+api.Prefix+"/health?leader=true", "", ""); status == http.StatusOK {
			leaders++
		} else if !strings.Contains(p.server.Stderr(), "--shared") {
			t.Errorf("a standby with no shared folder gave no warning:\n%s", p.server.Stderr())
		}
	}
	if nodes := rig.JSON[[]api.Node](peers[0].Site, "node", "list"); leaders != 1 || len(nodes) != 3 {
		t.Errorf("%d lead, and the site has %d nodes", leaders, len(nodes))
	}
}

func TestASharedFolderServesOneSite(t *testing.T) {
	t.Parallel()
	s, other := rig.New(t), rig.New(t)
	s.Server("", "--shared", s.Path("shared"))
	if err := os.Mkdir(s.Path("in"), 0o755); err != nil {
		t.Fatal(err)
	}
	s.OK("run", "--detach", "--input", "in", "true")
	other.Refused("belongs to another site", "server", "--listen", other.Listen, "--shared", s.Path("shared"))
	if files, err := os.ReadDir(s.Path("shared/files")); len(files) != 1 {
		t.Errorf("the folder has %v, %v", files, err)
	}
}

func TestUpLeavesTheEnvironmentsDatabaseAlone(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	if s.With("OSTLER_DB="+s.Path("real.db")).Start("up", "--listen", s.Listen, "--nodes", "1").Ready(); exists(s.Path("real.db")) {
		t.Error("it has opened it")
	}
}

func TestTheSharedFolderLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	server := s.Server("")
	s.OK("secret", "set", "word", "swordfish")
	server.Stop()
	s.Refused("move it there: mv ", "server", "--listen", s.Listen, "--shared", s.Path("shared"))
}

// BenchmarkTakeover times the first write after kill -9 of the leader.
func BenchmarkTakeover(b *testing.B) {
	location, sites := storetest.Postgres(b), []*rig.Site{rig.New(b), rig.New(b)}
	servers := make([]*rig.Process, len(sites))
	for i, s := range sites {
		s.DB = location
		servers[i] = s.Server("")
	}
	c := sites[1].Client()
	var longest time.Duration
	for i := range 4 {
		servers[i%2].Kill()
		killed := time.Now()
		must(c.CreateToken(context.Background(), api.TokenRequest{Role: "viewer"}))
		longest = max(longest, time.Since(killed))
		servers[i%2] = sites[i%2].Server("")
	}
	b.ReportMetric(longest.Seconds(), "s-longest")
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
