package server

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/client"
)

func FuzzPaddles(f *testing.F) {
	const node = "POST /nodes/ " + `{"name": "n$.example.test", "machine_type": "t$", "up": true, "arch": "x86_64", "os_type": "ubuntu", "os_version": 22.04, "mac_address": "02:00:00:00:00:01"}` + "\n"
	fuzzRequests(f, "/paddles",
		node+`PUT /nodes/n$.example.test/lock/ {"locked": true, "locked_by": "a@b", "description": "d"}
PUT /nodes/n$.example.test/ {"description": "bad", "up": false}
POST /nodes/unlock_many/ {"locked_by": "a@b", "names": ["n$.example.test"]}
DELETE /nodes/n$.example.test/`,
		node+`POST /nodes/lock_many/ {"locked_by": "a@b", "count": 1, "machine_type": "t$|u", "description": null, "os_type": "ubuntu"}
GET /nodes/?machine_type=t$|u&locked=true&up=1&count=2`,
		node+`POST /runs/r$/jobs/ {"job_id": 1, "status": "running", "targets": {"ubuntu@n$.example.test": "k"}}
PUT /runs/r$/jobs/1/ {"status": "dead", "success": false, "failure_reason": "Error reimaging machines"}
GET /nodes/n$.example.test/jobs/?count=10&page=1
GET /nodes/job_stats/?machine_type=t$&since_days=14`)
}

func FuzzIronic(f *testing.F) {
	const node = "POST /v1/nodes " + `{"name": "n$", "driver": "fake-hardware", "resource_class": "c$", "extra": {"a": [1]}, "properties": {"cpus": 4, "capabilities": "a:b"}}` + "\n"
	fuzzRequests(f, "/baremetal",
		node+`PATCH /v1/nodes/n$ [{"op": "add", "path": "/extra/a/-", "value": {"b~": 1}}, {"op": "replace", "path": "/maintenance", "value": "true"}, {"op": "remove", "path": "/properties/cpus"}]
PUT /v1/nodes/n$/traits {"traits": ["CUSTOM_A"]}
GET /v1/nodes?resource_class=c$&fields=uuid,name&sort_key=name&sort_dir=desc&limit=1&maintenance=true
DELETE /v1/nodes/n$`,
		node+`PUT /v1/nodes/n$/states/provision {"target": "manage"}
PUT /v1/nodes/n$/states/provision {"target": "provide"}
PUT /v1/nodes/n$/states/power {"target": "power on"}
POST /v1/allocations {"name": "a$", "resource_class": "c$", "candidate_nodes": ["n$"]}
PATCH /v1/allocations/a$ [{"op": "add", "path": "/extra/a", "value": 1}]
DELETE /v1/allocations/a$`,
		`POST /v1/chassis {"description": "d", "extra": {"a": 1}}
POST /v1/nodes {"name": "n$", "driver": "ipmi", "driver_info": {"ipmi_address": "bmc.invalid", "ipmi_port": 623, "ipmi_username": "u", "ipmi_password": "p"}}`)
}

// fuzzRequests sends lines of METHOD PATH BODY to one server, with a new number for each $. With no agent, it reaches nothing.
func fuzzRequests(f *testing.F, prefix string, seeds ...string) {
	ctx, stop := context.WithCancel(f.Context())
	home := f.TempDir()
	s, err := Start(ctx, Options{Home: home, Listen: "127.0.0.1:0", Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { stop(); _ = s.Wait() })
	profile, err := client.ReadProfile(home)
	if err != nil {
		f.Fatal(err)
	}
	plays := 0
	play := func(t testing.TB, script string, worst int) {
		plays++
		for line := range strings.Lines(strings.ReplaceAll(script, "$", strconv.Itoa(plays))) {
			method, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
			path, body, _ := strings.Cut(rest, " ")
			if _, err := url.ParseRequestURI(path); err != nil || !strings.HasPrefix(path, "/") {
				continue
			}
			r, err := http.NewRequestWithContext(ctx, method, s.URL()+prefix+path, strings.NewReader(body))
			if err != nil {
				continue
			}
			r.Header.Set("Authorization", "Bearer "+profile.Token)
			r.Header.Set("X-OpenStack-Ironic-API-Version", "latest")
			w := httptest.NewRecorder()
			s.route(w, r)
			// That is how paddles says that too few nodes are free.
			if w.Code > worst && (worst < http.StatusBadRequest || !strings.Contains(w.Body.String(), "nodes available")) || w.Header().Get("Content-Type") == "application/json" && !json.Valid(w.Body.Bytes()) {
				t.Fatalf("%s: %d %s", line, w.Code, w.Body)
			}
		}
	}
	for _, seed := range seeds {
		play(f, seed, 299)
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, script string) { play(t, script, 499) })
}

func FuzzForwarding(f *testing.F) {
	f.Add([]byte(`{"site_moved_to": "postgres://h/db", "from": "/a b", "kept_as": "/a b.moved", "finished": true}`))
	path := filepath.Join(f.TempDir(), databaseFile)
	f.Fuzz(func(t *testing.T, text []byte) {
		if err := os.WriteFile(path, text, 0o600); err != nil {
			t.Fatal(err)
		}
		if note, found := readForwarding(path); found != (checkNotMoved(path) != nil) || found && note.To == "" {
			t.Errorf("read as %+v", note)
		}
	})
}
