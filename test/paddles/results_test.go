package paddles

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"testing"
)

func TestJobsArePassedOnWithoutTheToken(t *testing.T) {
	t.Parallel()
	seen := make(chan string, 100)
	old := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		dump, _ := httputil.DumpRequest(r, true)
		if seen <- string(dump); r.Method == http.MethodPost {
			w.WriteHeader(http.StatusBadRequest)
		}
		_, _ = w.Write([]byte(`{"message": "it already exists"}`))
	}))
	defer old.Close()
	l := newLab(t, 1, "paddles: {results: '"+old.URL+"/old/'}")
	c := l.as("user", "teuthology")
	c.begin(1, "n1")
	c.must(200, "GET /runs/?branch=main", "")
	c.must(200, "GET /runs/run/jobs/1/", "")
	for _, want := range [][2]string{{"POST /old/runs/run/jobs/ ", "ubuntu@n1"}, {"PUT /old/runs/run/jobs/1/ ", "ubuntu@n1"}, {"GET /old/runs/?branch=main "}, {"GET /old/runs/run/jobs/1/ "}} {
		if got := <-seen; !strings.HasPrefix(got, want[0]) || !strings.Contains(got, want[1]) || strings.Contains(got, "Authorization") || strings.Contains(got, c.token) {
			t.Errorf("want %q and no token:\n%s", want, got)
		}
	}

	l.as("viewer", "vera").must(403, "DELETE /runs/run/", "")
	l.as("user", "bob").must(403, "PUT /runs/run/jobs/1/", `{"status": "dead"}`)
	caller{t, c.base, ""}.must(401, "GET /runs/", "")
	c.must(404, "GET /nodes/n1/other/", "")
	c.must(400, "PUT /runs/%2e%2e/nodes/n1/", "{}")
	if len(seen) > 0 {
		t.Errorf("this was passed on:\n%s", <-seen)
	}

	old.Close()
	c.must(503, "PUT /runs/run/jobs/1/", `{"status": "pass"}`)
	if jobs := c.must(200, "GET /nodes/n1/jobs/", ""); !strings.Contains(jobs, `"pass"`) {
		t.Errorf("the jobs are %s", jobs)
	}
	l.Refused("paddles.results must be a URL", "config", "check", l.Write("bad.yaml", "paddles: {results: old.test}"))
}
