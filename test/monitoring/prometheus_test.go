// Package monitoring runs real Prometheus against a real server, with the files in deploy/monitoring.
package monitoring

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/test/rig"
)

const shipped = "../../deploy/monitoring"

func TestMain(m *testing.M) { rig.Main(m) }

func need(t *testing.T, program string) {
	t.Helper()
	_, err := exec.LookPath(program)
	rig.Require(t, err == nil, program+", from Debian's package prometheus")
}

func readShipped(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(shipped, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// promtool runs it in the shipped folder, and fails the test if it objects.
func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	need(t, "promtool")
	cmd := exec.Command("promtool", args...)
	cmd.Dir, cmd.Stdin = shipped, strings.NewReader(input)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", strings.Join(args, " "), err, out)
	}
}

// A prometheus is the address of a running one.
type prometheus string

// startPrometheus has it scrape a site as the shipped configuration says, only more often.
func startPrometheus(t *testing.T, s *rig.Site) prometheus {
	need(t, "prometheus")
	server, _ := url.Parse(s.Profile().URL)
	s.Write("alerts.yml", readShipped(t, "alerts.yml"))
	s.Write("ostler.token", s.Token("viewer", "prometheus")+"\n")
	config := s.Write("prometheus.yml", strings.NewReplacer("localhost:7411", server.Host, "15s", "500ms", "ca.crt", "home/ca.crt").Replace(readShipped(t, "prometheus.yml")))

	free, err := net.Listen("tcp", s.Listen) // the address is the site's own, so nobody takes the port meanwhile
	if err != nil {
		t.Fatal(err)
	}
	free.Close()
	var log strings.Builder
	cmd := exec.CommandContext(t.Context(), "prometheus", "--config.file", config, "--storage.tsdb.path", t.TempDir(), "--web.listen-address", free.Addr().String())
	cmd.Stderr = &log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if _ = cmd.Wait(); t.Failed() {
			t.Logf("prometheus:\n%s", &log)
		}
	})
	return prometheus(free.Addr().String())
}

func ask[T any](p prometheus, path string, form url.Values) (data T, err error) {
	reply, err := http.Get("http://" + string(p) + "/api/v1/" + path + "?" + form.Encode())
	if err != nil {
		return data, err
	}
	defer reply.Body.Close()
	var body struct {
		Data  T
		Error string
	}
	if err := json.NewDecoder(reply.Body).Decode(&body); err != nil || reply.StatusCode != http.StatusOK {
		return data, errors.Join(fmt.Errorf("%s: %s", reply.Status, body.Error), err)
	}
	return body.Data, nil
}

// query returns a line for each series, sorted, as "label=value label=value: 3".
func (p prometheus) query(expr string) (lines []string, err error) {
	data, err := ask[struct {
		Result []struct {
			Metric map[string]string
			Value  [2]json.RawMessage // the time, and a string that may be NaN
		}
	}](p, "query", url.Values{"query": {expr}})
	for _, series := range data.Result {
		var labels []string
		for name, value := range series.Metric {
			if name != "__name__" && name != "job" && name != "instance" {
				labels = append(labels, name+"="+value)
			}
		}
		slices.Sort(labels)
		lines = append(lines, strings.Join(labels, " ")+": "+strings.Trim(string(series.Value[1]), `"`))
	}
	slices.Sort(lines)
	return lines, err
}

// await waits for a query to give exactly these lines.
func (p prometheus) await(t *testing.T, expr string, want ...string) {
	t.Helper()
	var got []string
	var err error
	if !rig.Poll(func() bool { got, err = p.query(expr); return err == nil && slices.Equal(got, want) }) {
		t.Fatalf("%s gives %q and %v, want %q", expr, got, err, want)
	}
}
