package e2e

import (
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/test/rig"
)

// idleFleet starts two one-slot nodes of the real binary, which starts sooner than a test's.
func idleFleet(b *testing.B) *rig.Site {
	s := rig.New(b)
	s.Program = s.Path("ostler")
	build := exec.Command("go", "build", "-o", s.Program, "../../cmd/ostler")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	s.Start("up", "--listen", s.Listen, "--nodes", "2", "--slots", "1").Ready()
	return s
}

func timed(f func()) time.Duration {
	start := time.Now()
	f()
	return time.Since(start)
}

func median(times int, f func()) time.Duration {
	all := make([]time.Duration, times)
	for i := range all {
		all[i] = timed(f)
	}
	slices.Sort(all)
	return all[times/2]
}

func reportFsync(b *testing.B, s *rig.Site) {
	f, err := os.Create(s.Path("fsync"))
	if err != nil {
		b.Fatal(err)
	}
	defer f.Close()
	took := median(201, func() {
		if _, err := f.Write(make([]byte, 4096)); err != nil || f.Sync() != nil {
			b.Fatal("cannot time an fsync")
		}
	})
	b.ReportMetric(took.Seconds()*1000, "ms/fsync")
}

// BenchmarkArray runs /bin/true on two slots, beside xargs, which records nothing.
func BenchmarkArray(b *testing.B) {
	const tasks = 5000
	s := idleFleet(b)
	var ours, floor time.Duration
	for b.Loop() {
		xargs := exec.Command("xargs", "-P2", "-n1", "/bin/true")
		xargs.Stdin = strings.NewReader(strings.Repeat("x\n", tasks))
		floor += timed(func() {
			if err := xargs.Run(); err != nil {
				b.Fatal(err)
			}
		})
		ours += timed(func() { s.OK("run", "--array", strconv.Itoa(tasks), "--", "/bin/true") })
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(b.N*tasks)/ours.Seconds(), "tasks/s")
	b.ReportMetric(float64(b.N*tasks)/floor.Seconds(), "xargs-tasks/s")
	b.ReportMetric(floor.Seconds()/ours.Seconds(), "of-xargs")
	reportFsync(b, s)
}

// BenchmarkIdleRun times the whole of `ostler run -- true`.
func BenchmarkIdleRun(b *testing.B) {
	s := idleFleet(b)
	var sum time.Duration
	for b.Loop() {
		sum += median(51, func() { s.OK("run", "--", "true") })
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(sum.Seconds()*1000/float64(b.N), "median-ms")
	reportFsync(b, s)
}
