// Package speed measures ostler beside a baseline for each of its targets, and prints the ratios.
//
// With -short the work is a hundredth of the size, which shows only that the benchmarks run.
package speed

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/ostler-fleet/ostler/test/rig"
)

var programFlag = flag.String("program", "", "the ostler to measure, whose symbols a profiler then finds; by default, a new build")

var (
	folder string // for the program
	rows   []row
)

func TestMain(m *testing.M) {
	status := m.Run()
	if folder != "" {
		_ = os.RemoveAll(folder)
	}
	if len(rows) > 0 {
		table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "\nWORK\tOSTLER\tBASELINE\tRATIO\tTARGET\t")
		for _, r := range rows {
			fmt.Fprintln(table, r)
		}
		table.Flush()
	}
	os.Exit(status)
}

// A row compares a figure with its baseline. Their ratio is to be at least, or at most, so much.
type row struct {
	work, unit, against string
	ours, baseline      float64
	least, most         float64
}

func (r row) String() string {
	ratio, target, verdict := r.ours/r.baseline, "", ""
	if r.least > 0 {
		target = fmt.Sprintf("at least %.2g", r.least)
		if r.least >= 10 {
			target = fmt.Sprintf("at least %.0f", r.least)
		}
	} else if r.most > 0 {
		target = fmt.Sprintf("at most %.2g", r.most)
	}
	if !testing.Short() && (ratio < r.least || r.most > 0 && ratio > r.most) {
		verdict = "MISSED"
	}
	return fmt.Sprintf("%s\t%s %s\t%s, %s\t%.2f\t%s\t%s", r.work, figure(r.ours), r.unit, figure(r.baseline), r.against, ratio, target, verdict)
}

func figure(x float64) string {
	if x >= 100 {
		return fmt.Sprintf("%.0f", x)
	}
	return fmt.Sprintf("%.3g", x)
}

func record(b *testing.B, r row) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(r.ours, r.unit)
	rows = append(rows, r)
}

func sized(n int) int {
	if testing.Short() {
		return max(n/100, 2)
	}
	return n
}

// program is the static binary, which starts sooner and is smaller than a test's.
var program = sync.OnceValues(func() (path string, err error) {
	if *programFlag != "" {
		return *programFlag, nil
	} else if folder, err = os.MkdirTemp("", "ostler-speed-"); err != nil {
		return "", err
	}
	path = filepath.Join(folder, "ostler")
	build := exec.Command("go", "build", "-o", path, "../../cmd/ostler")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, out)
	}
	return path, nil
})

func newSite(b *testing.B) *rig.Site {
	s := rig.New(b)
	s.Program = must(program())
	return s
}

// twoNodes starts a server and two agents, each a process.
func twoNodes(s *rig.Site, slots int) *rig.Site {
	s.Server("")
	s.Agent("n1", slots/2)
	s.Agent("n2", slots/2)
	return s
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func timed(f func()) time.Duration {
	start := time.Now()
	f()
	return time.Since(start)
}

func rate(count int, f func()) float64 { return float64(count) / timed(f).Seconds() }

func median(times int, measure func() float64) float64 {
	all := make([]float64, times)
	for i := range all {
		all[i] = measure()
	}
	slices.Sort(all)
	return all[times/2]
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
