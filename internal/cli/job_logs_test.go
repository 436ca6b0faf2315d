package cli

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
)

func TestMissingOutputIsAnErrorUnlessItsRunWasTakenBack(t *testing.T) {
	for _, takenBack := range []bool{false, true} {
		run := api.Run{ID: "r1", State: api.Running, Attempt: 1}
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			switch out := json.NewEncoder(w); {
			case strings.HasSuffix(r.URL.Path, "/runs"):
				_ = out.Encode(api.RunPage{Runs: []api.Run{run}})
			case strings.HasSuffix(r.URL.Path, "/runs/r1") && !takenBack:
				_ = out.Encode(run)
			default:
				w.WriteHeader(http.StatusNotFound)
				_ = out.Encode(api.Error{Status: http.StatusNotFound, Code: "not_found", Message: "it is gone"})
			}
		}))
		t.Cleanup(server.Close)
		c, err := client.New(client.Profile{URL: server.URL, Token: "any"})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(c.Close)
		a, _ := newTree()
		if _, err := a.printLogs(t.Context(), c, api.Job{ID: "j1"}, logOptions{strict: true, stdout: io.Discard, stderr: io.Discard}); (err == nil) != takenBack {
			t.Errorf("taken back: %t, and the error is %v", takenBack, err)
		}
	}
}
