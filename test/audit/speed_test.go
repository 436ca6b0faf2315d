package audit

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/test/rig"
)

// BenchmarkAMillionJobs audits a month of 1,000 nodes and 200 users, in which one job in twenty fails.
func BenchmarkAMillionJobs(b *testing.B) {
	s := rig.New(b)
	f, err := os.Create(s.Path("jobs.txt"))
	if err != nil {
		b.Fatal(err)
	}
	defer f.Close()
	w, random := bufio.NewWriter(f), rand.New(rand.NewPCG(1, 0))
	fmt.Fprintln(w, "JobID|Cluster|Partition|User|State|Submit|Start|End|NNodes|NodeList|JobName")
	for i := range 1_000_000 {
		const layout = "2006-01-02T15:04:05"
		start := time.Unix(1772409600+int64(i)*5/2, 0).UTC()
		end := start.Add(time.Duration(random.IntN(3600)) * time.Second)
		state, first, width := "COMPLETED", random.IntN(1000), 1
		if random.IntN(20) == 0 {
			state = "FAILED"
		}
		nodes := fmt.Sprintf("n%03d", first)
		if first < 992 && random.IntN(12) == 0 {
			width = 2 + random.IntN(7)
			nodes = fmt.Sprintf("n[%03d-%03d]", first, first+width-1)
		}
		fmt.Fprintf(w, "%d|east|batch|user%d|%s|%s|%[4]s|%s|%d|%s|work%d\n",
			i, random.IntN(200), state, start.Format(layout), end.Format(layout), width, nodes, random.IntN(4))
	}
	if err := w.Flush(); err != nil {
		b.Fatal(err)
	}

	for b.Loop() {
		cmd := s.Command("audit", f.Name())
		if out, err := cmd.CombinedOutput(); err != nil {
			b.Fatalf("%v: %s", err, out)
		}
		b.ReportMetric(float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1024, "peak-MiB")
	}
}
