package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/test/rig"
)

func TestARevokedNodeIsCutOffAndKept(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	server, agent := s.Server(""), s.Agent("n1", 1)
	s.Agent("leased", 1)
	s.OK("node", "add", "m1")
	s.OK("lease", "take", "leased")
	id := s.Submit("echo once >> ran; " + untilFile("go"))
	awaitLines(t, s, "ran", 1)
	s.OK("node", "down", "n1", "--reason", "kept")
	earlier := s.Token("agent", "")
	s.Refused("has no agent", "node", "revoke", "m1")
	if r := s.Run("node", "revoke", "leased"); r.Status != 0 || !strings.Contains(r.Stderr, "another name") || s.Node("leased").Lease == nil {
		t.Errorf("a leased node: %+v", r)
	}

	if n := rig.JSON[api.Node](s, "node", "revoke", "n1"); n.Reachable || n.RevokedAt.IsZero() {
		t.Errorf("the node: %+v", n)
	}
	if r := agent.Wait(); r.Status == 0 || !strings.Contains(r.Stderr, "revoked") {
		t.Errorf("the agent: %+v", r)
	}
	s.OK("node", "revoke", "n1")
	stolen := s.Write("stolen.json", strings.Join(s.Lines("n1/agent.json"), "\n"))
	server.Kill()
	s.Server("")
	s.Refused("or revoked", "agent", "--dir", "n1")
	s.Refused("revoked after this join token was made", "agent", "--dir", "n1", "--join", earlier)
	if n := s.Node("n1"); n.RevokedAt.IsZero() || len(n.Holds) != 1 || len(n.Runs) != 1 || len(s.Events("node.revoked")) != 2 {
		t.Errorf("the node: %+v", n)
	}

	agent = s.Agent("n1", 1, "--join", s.Token("agent", ""))
	release(s, "go")
	if j, n := s.Ended(id), s.Node("n1"); j.State != api.Succeeded || !n.RevokedAt.IsZero() || len(n.Holds) != 1 {
		t.Errorf("after it has enrolled again: %+v\n%+v", j, n)
	}
	checkRan(t, s, "once")

	// The old certificate names the same agent, and stays revoked.
	agent.Stop()
	if err := os.Rename(stolen, s.Path("n1/agent.json")); err != nil {
		t.Fatal(err)
	}
	s.Refused("or revoked", "agent", "--dir", "n1")
}

func TestALinkThatHasNotReportedEndsWithItsCertificate(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	s.Server("nodes: {heartbeat: 1m}")
	for _, verb := range []string{"revoke", "remove"} {
		s.Agent(verb, 1).Stop()
		rig.Eventually(t, "its link has ended", func() bool { return !s.Node(verb).Reachable })
		conn := linkAs(t, s, verb)
		if _, err := conn.Receive(time.Minute); err != nil {
			t.Fatal(err)
		}
		s.OK("node", verb, verb)
		for err := error(nil); err == nil; {
			if _, err = conn.Receive(time.Minute); err != nil && !strings.Contains(err.Error(), "closed") {
				t.Errorf("after node %s: %v", verb, err)
			}
		}
	}
}

func TestHeldRequestsEndWithTheirToken(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	s.Server("")
	job := s.Submit("true")
	token := rig.JSON[api.NewToken](s, "token", "create", "--role", "user")
	var conns []net.Conn
	for _, request := range []string{
		"GET /jobs/" + job + "?while=queued&wait=1m HTTP/1.1\r\n",
		"POST /files HTTP/1.1\r\nContent-Length: 1000\r\n",
		"POST /inputs HTTP/1.1\r\nContent-Length: 1000\r\n",
	} {
		conn, err := net.Dial("tcp", strings.TrimPrefix(s.Profile().URL, "http://"))
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
		fmt.Fprintf(conn, "%sHost: localhost\r\nAuthorization: Bearer %s\r\n\r\n", strings.Replace(request, " ", " "+api.Prefix, 1), token.Secret)
		conns = append(conns, conn)
	}
	s.With("OSTLER_TOKEN="+token.Secret).OK("job", "show", job) // by when they are being held
	s.OK("token", "revoke", token.ID)
	for i, conn := range conns {
		resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if errors.Is(err, io.ErrUnexpectedEOF) { // on a busy machine it may be cut off before it can say why
			continue
		} else if err != nil || resp.StatusCode != http.StatusUnauthorized {
			t.Fatalf("request %d: %+v, %v", i, resp, err)
		}
		resp.Body.Close()
	}
}
