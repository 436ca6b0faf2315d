package speed

import (
	"fmt"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/test/crowd"
	"github.com/ostler-fleet/ostler/test/rig"
)

const mebibyte = 1 << 20

func BenchmarkLeases(b *testing.B) {
	const clients, nodes = 8, 1000
	s, sheet := newSite(b), "name,resource_class\n"
	s.Server("")
	for i := range nodes {
		sheet += fmt.Sprintf("n%d,lab\n", i)
	}
	s.OK("node", "import", s.Write("nodes.csv", sheet))
	each := sized(2000)
	ours := rate(clients*each, func() {
		var all sync.WaitGroup
		for range clients {
			c := overTLS(b, s)
			all.Go(func() {
				for range each {
					must(c.ReleaseLease(b.Context(), must(c.TakeLease(b.Context(), api.LeaseRequest{ResourceClass: "lab"})).ID))
				}
			})
		}
		all.Wait()
	})
	record(b, row{work: "leases, 8 clients, 1000 nodes", unit: "cycles/s", against: "the target", ours: ours, baseline: 1000, least: 1})
}

func attended(b *testing.B, agents int) (*rig.Site, *rig.Process, *crowd.Crowd) {
	s := newSite(b)
	server := s.Server("")
	cr := crowd.Enrol(b, s, agents)
	cr.Attend(b)
	cr.Await(b, int64(agents), func() {})
	return s, server, cr
}

func submitAMillion(b *testing.B, s *rig.Site) api.Job {
	return must(s.Client().Submit(b.Context(), api.JobSpec{Command: []string{"true"}, Array: new(sized(1_000_000))}))
}

// dispatch returns the rate over a tenth of the tasks, once every agent is at work, and the most memory that the server has had.
func dispatch(b *testing.B, agents int) (tasks, memory float64) {
	b.Run(fmt.Sprint(agents), func(b *testing.B) {
		s, server, cr := attended(b, agents)
		submitAMillion(b, s)
		reach := func(done int) {
			for last := int64(-1); !rig.Poll(func() bool { return cr.Done.Load() >= int64(done) }); last = cr.Done.Load() {
				if cr.Done.Load() == last {
					b.Fatalf("it stalled after %d runs", last)
				}
			}
		}
		reach(sized(30_000))
		first := cr.Done.Load()
		took := timed(func() { reach(sized(130_000)) })
		tasks = float64(cr.Done.Load()-first) / took.Seconds()
		memory = float64(must(must(procfs.NewProc(server.PID())).NewStatus()).VmHWM) / mebibyte
		if links := cr.Links.Load(); links != int64(agents) {
			b.Logf("%d links were opened again", links-int64(agents))
		}
	})
	return tasks, memory
}

func BenchmarkCrowd(b *testing.B) {
	defer debug.SetGCPercent(debug.SetGCPercent(400)) // the crowd's garbage is no cost of the server's
	few, many := sized(100), sized(10_000)
	baseline, _ := dispatch(b, few)
	ours, memory := dispatch(b, many)
	if baseline > 0 && ours > 0 {
		record(b, row{work: fmt.Sprintf("%d simulated agents", many), unit: "tasks/s", against: fmt.Sprintf("%d agents", few), ours: ours, baseline: baseline, least: 0.7})
		record(b, row{work: "their server's peak memory", unit: "MiB", against: "the target", ours: memory, baseline: 2048, most: 1})
	}
}

// A restart lasts until a write has been committed. Both sites have 100 agents, and one has really run the tasks.
func BenchmarkRestart(b *testing.B) {
	restart := func(s *rig.Site, server *rig.Process) float64 {
		return median(sized(10)+1, func() float64 {
			server.Kill()
			return milliseconds(timed(func() {
				for server = s.Start("server", "--listen", s.Listen); !strings.HasPrefix(server.Stdout(), "ready") && !server.Exited(); {
					time.Sleep(time.Millisecond)
				}
				must(s.Client().CreateToken(b.Context(), api.TokenRequest{Role: "viewer"}))
			}))
		})
	}
	var baseline float64
	b.Run("fresh", func(b *testing.B) {
		s, server, _ := attended(b, 100)
		baseline = restart(s, server)
	})
	s, server, _ := attended(b, 100)
	j := must(s.Client().WaitJob(b.Context(), submitAMillion(b, s)))
	if j.State != api.Succeeded {
		b.Fatalf("the job ended with %+v", j.Tasks)
	}
	record(b, row{work: fmt.Sprintf("restart with %d finished runs", j.Tasks.Total), unit: "ms", against: "with none", ours: restart(s, server), baseline: baseline, most: 2})
}

// idleCost returns the resident memory of some processes in MiB, with the pages that they share counted for each, and their share of one core.
func idleCost(pids ...int) (memory, cpu float64) {
	busy := func() (total time.Duration) {
		for _, pid := range pids {
			for _, thread := range must(procfs.AllThreads(pid)) {
				total += time.Duration(must(thread.Schedstat()).RunningNanoseconds)
			}
		}
		return total
	}
	period := time.Duration(sized(30_000)) * time.Millisecond
	time.Sleep(period / 3)
	before := busy()
	time.Sleep(period)
	cpu = (busy() - before).Seconds() / period.Seconds()
	for _, pid := range pids {
		memory += float64(must(must(procfs.NewProc(pid)).ProcSMapsRollup()).Rss) / mebibyte
	}
	return memory, cpu
}

func BenchmarkIdleAgent(b *testing.B) {
	s := newSite(b)
	s.Server("")
	agent := s.Agent("n1", 1)
	s.OK("run", "--", "true")
	memory, cpu := idleCost(agent.PID(), s.Keeper("n1"))
	b.Logf("%.1f MiB, and %.4f%% of a core", memory, 100*cpu)
	theirMemory, theirCPU := idleCost(startNomad(b))
	record(b, row{work: "an idle agent and keeper", unit: "MiB", against: "Nomad client", ours: memory, baseline: theirMemory, most: 2.0 / 3})
	record(b, row{work: "their processor time", unit: "%-of-a-core", against: "Nomad client", ours: 100 * cpu, baseline: 100 * theirCPU})
}
