package speed

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/test/rig"
)

// overTLS returns an admin's client that does not use the plain HTTP that loopback allows.
func overTLS(b *testing.B, s *rig.Site) *client.Client {
	profile := s.Profile()
	profile.URL, profile.CA = strings.Replace(profile.URL, "http://", "https://", 1), s.Path("home/ca.crt")
	c := must(client.New(profile))
	b.Cleanup(c.Close)
	return c
}

func arrayRate(b *testing.B, s *rig.Site, tasks int) float64 {
	c := overTLS(b, s)
	return rate(tasks, func() {
		j := must(c.Submit(b.Context(), api.JobSpec{Command: []string{"/bin/true"}, Array: &tasks}))
		if j = must(c.WaitJob(b.Context(), j)); j.Tasks.Succeeded != tasks {
			b.Fatalf("the job ended with %+v", j.Tasks)
		}
	})
}

func xargsRate(tasks int) float64 {
	xargs := exec.Command("xargs", "-P2", "-n1", "/bin/true")
	xargs.Stdin = strings.NewReader(strings.Repeat("x\n", tasks))
	return rate(tasks, func() { must(xargs.Output()) })
}

func fsyncTime(s *rig.Site) float64 {
	f := must(os.Create(s.Path("fsync")))
	defer f.Close()
	return median(101, func() float64 {
		return milliseconds(timed(func() { must(must(f.Write(make([]byte, 4096))), f.Sync()) }))
	})
}

// besideXargs takes half of the baseline before and half after, since a shared machine's speed drifts.
func besideXargs(b *testing.B, s *rig.Site, fsync, least float64) {
	tasks := sized(20_000)
	before, ours, after := xargsRate(tasks/2), arrayRate(b, s, tasks), xargsRate(tasks/2)
	record(b, row{work: fmt.Sprintf("%d tasks on 2 slots, fsync %.2f ms", tasks, fsync), unit: "tasks/s", against: "xargs -P2",
		ours: ours, baseline: 2 / (1/before + 1/after), least: least})
}

func BenchmarkTwoSlots(b *testing.B) {
	s := twoNodes(newSite(b), 2)
	besideXargs(b, s, fsyncTime(s), 0.5)
}

func BenchmarkSlowDisk(b *testing.B) {
	s := newSite(b)
	var fsync float64
	withSlowFsync(b, 5*time.Millisecond, func() { fsync = fsyncTime(twoNodes(s, 2)) })
	besideXargs(b, s, fsync, 0.4)
}

// Slurm is given a tenth of the tasks, which take it several times as long.
func BenchmarkManySlots(b *testing.B) {
	tasks := sized(20_000)
	ours := arrayRate(b, twoNodes(newSite(b), 64), tasks)
	slurm := startSlurm(b, 64)
	record(b, row{work: fmt.Sprintf("%d tasks on 64 slots", tasks), unit: "tasks/s", against: "Slurm", ours: ours, least: 8, baseline: rate(tasks/10, func() {
		slurm.submit("--array=1-" + strconv.Itoa(tasks/10))
		slurm.await(tasks / 10)
	})})
}

func BenchmarkSubmissions(b *testing.B) {
	for _, clients := range []int{1, 4} {
		b.Run(strconv.Itoa(clients), func(b *testing.B) { submissions(b, clients) })
	}
}

// Each client submits a job when it has had the answer to its last, while 64 slots run them. The time is until all have finished.
func submissions(b *testing.B, clients int) {
	count, c := sized(2000), overTLS(b, twoNodes(newSite(b), 64))
	measure := func(submit func(), await func()) float64 {
		return rate(count, func() {
			var all sync.WaitGroup
			for range clients {
				all.Go(func() {
					for range count / clients {
						submit()
					}
				})
			}
			all.Wait()
			await()
		})
	}
	ours := measure(func() { must(c.Submit(b.Context(), api.JobSpec{Command: []string{"/bin/true"}})) }, func() {
		rig.Eventually(b, "the jobs have ended", func() bool { return must(c.Status(b.Context(), false)).Work.Jobs == 0 })
	})
	if jobs := must(client.Collect(c.Jobs(b.Context(), client.JobFilter{State: api.Succeeded}))); len(jobs) != count {
		b.Fatalf("%d jobs succeeded", len(jobs))
	}
	b.Logf("%.0f jobs a second", ours)
	slurm := startSlurm(b, 64)
	record(b, row{work: fmt.Sprintf("%d submissions, %d at a time", count, clients), unit: "jobs/s", against: "sbatch", ours: ours, least: 8,
		baseline: measure(func() { slurm.submit() }, func() { slurm.await(count) })})
}

func BenchmarkIdleRun(b *testing.B) {
	idly := func(run func()) float64 {
		return median(sized(20)+1, func() float64 {
			time.Sleep(200 * time.Millisecond) // for the fleet to be idle
			return milliseconds(timed(run))
		})
	}
	s := twoNodes(newSite(b), 2)
	overTLS := s.With("OSTLER_URL="+strings.Replace(s.Profile().URL, "http://", "https://", 1), "OSTLER_TOKEN="+s.Profile().Token, "OSTLER_CA="+s.Path("home/ca.crt"))
	ours := idly(func() { overTLS.OK("run", "--", "true") })
	slurm := startSlurm(b, 2)
	record(b, row{work: "ostler run -- true", unit: "ms", against: "srun", ours: ours, baseline: idly(func() { slurm.run("srun", "true") }), most: 1})
}
