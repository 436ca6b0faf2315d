package web

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/test/rig"
)

const manyNodes, manyRuns = 5000, 1_000_000

// fill gives a stopped site a day of history. Half of its runs are one array's, and the rest are a job each. One in ten has failed.
func fill(t testing.TB, path string) {
	db, err := store.Open(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	tx, begin := db.Begin(), time.Now().Add(-24*time.Hour).UnixMicro()
	each := func(n int, insert string) {
		tx.Exec(strings.NewReplacer(
			"ID", "printf('%016x', i * 2654435761 % 4294967291 * 2147483647)", "NODE", fmt.Sprintf("printf('n%%04d', i * 7 / 3 %% %d)", manyNodes),
			"AT", fmt.Sprintf("(%d + i * 86400)", begin), "FAILED", "(i % 20 < 2)", "ALONE", "(i % 2 = 0)",
			"KIND", "CASE i / 20 % 4 WHEN 0 THEN 'oom' WHEN 1 THEN 'disk_full' ELSE 'nonzero_exit' END",
		).Replace(fmt.Sprintf("WITH numbers (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM numbers WHERE i + 1 < %d) %s", n, insert)))
	}
	tx.Exec(`PRAGMA cache_size = -1000000`)
	each(manyNodes, `INSERT INTO nodes (name, resource_class, facts, joined_at) SELECT printf('n%04d', i), 'class' || (i / 1000), '{"slots": 8}', AT FROM numbers`)
	each(manyNodes, `INSERT INTO holds (id, node, owner, placed_by, reason, placed_at) SELECT ID, printf('n%04d', i), 'person', 'admin', 'its fan', AT FROM numbers WHERE i % 47 = 0`)
	each(manyRuns, `INSERT INTO jobs (id, seq, name, title, user_name, queue, state, total, begun, succeeded, failed, category, submitted_at, started_at, ended_at)
		SELECT ID, i + 100, 'job' || (i % 997), 'job' || (i % 997), 'admin', 'default', iif(FAILED, 'failed', 'succeeded'), 1, 1, NOT FAILED, FAILED, iif(FAILED, KIND, ''), AT, AT, AT + i % 1000 FROM numbers WHERE ALONE`)
	tx.Exec(`INSERT INTO jobs (id, seq, name, title, user_name, queue, state, total, begun, succeeded, failed, submitted_at, started_at, ended_at)
		VALUES ('a77a1', 99, 'array', 'array', 'admin', 'default', 'failed', $1, $1, $1 * 9 / 10, $1 / 10, $2, $2, $2)`, manyRuns/2, begin)
	tx.Exec(`INSERT INTO job_specs (job, spec) SELECT id, printf('{"name": "%s", "command": ["make"], "array": %d}', name, total) FROM jobs`)
	each(manyRuns, `INSERT INTO runs (id, kind, work, task, attempt, cpu, memory, agent, node, keeper, epoch, term, state, reported, assigned_at, started_at, ended_at, message, category, blame, rule)
		SELECT ID, 'job', iif(ALONE, ID, 'a77a1'), iif(ALONE, 0, i / 2), 1, 0, 0, '', NODE, '', '', 1, iif(FAILED, 'failed', 'succeeded'), 1, AT, AT, AT,
			iif(FAILED, 'Container main failed with exit code 1 because Error', ''), iif(FAILED, KIND, ''), iif(FAILED, 'job', ''), iif(FAILED, 'a rule', '') FROM numbers`)
	tx.Exec(`INSERT INTO evidence (run, status, output) SELECT id, '{"containers": [{"name": "main", "exit_code": 1}]}',
		CAST(replace(hex(zeroblob(50)), '00', 'compiling another source file of many' || char(10)) || 'error: ' || char(97 + rowid % 23) || char(97 + rowid % 3) || ' broke on line ' || rowid AS BLOB) FROM runs WHERE state = 'failed'`)
	tx.Exec(`INSERT INTO failure_counts SELECT ended_at / 300000000, category, blame, COUNT(*) FROM runs WHERE state = 'failed' GROUP BY 1, 2, 3`)
	each(manyRuns, `INSERT INTO events (seq, epoch, term, commit_no, at, kind, actor, work, run, node, message, category, subcategory)
		SELECT i + 100, '', 1, 1, AT, iif(FAILED, 'run.failed', 'job.submitted'), '', iif(ALONE, ID, 'a77a1'), '', iif(FAILED, NODE, ''), 'it happened', '', '' FROM numbers`)
	tx.Exec(`UPDATE site SET last_event = $1`, manyRuns+100)
	if err := tx.Commit(); err != nil {
		t.Fatal(err)
	}
}

func medianOf(times int, f func()) (median, worst time.Duration) {
	all := make([]time.Duration, times)
	for i := range all {
		start := time.Now()
		f()
		all[i] = time.Since(start)
	}
	slices.Sort(all)
	return all[times/2], all[times*99/100]
}

// BenchmarkPages times each page of a large site, and then writes with and without somebody reading.
func BenchmarkPages(b *testing.B) {
	s := rig.New(b)
	s.Server("").Stop()
	fill(b, s.Path("home/ostler.db"))
	s.Server("")
	c, v := s.Client(), signedIn(b, s, s.Profile().Token)
	submit := func() {
		if _, err := c.Submit(b.Context(), api.JobSpec{Command: []string{"true"}}); err != nil {
			b.Fatal(err)
		}
	}
	for range 50 { // the list then has jobs that wait, and says why
		submit()
	}
	pages := []string{
		"/", "/?span=30d", "/faults", "/faults?span=30d", "/nodes/n0047", "/jobs", "/jobs?state=failed", "/jobs?state=cancelled", "/jobs?state=running", "/jobs?category=oom", "/jobs?subcategory=none", "/jobs?user=nobody",
		"/jobs?search=absent", "/jobs?sort=name", "/jobs?sort=-duration&state=failed", "/jobs/job7", "/jobs/array", "/jobs/array?state=failed", "/jobs/array?state=running", "/runs/0000000000000000",
		"/unlabelled", "/leases", "/services", "/vms", "/events", "/events?kind=node.down",
	}
	b.ReportMetric(0, "ns/op")
	var slowest time.Duration
	var report strings.Builder
	for _, page := range pages {
		took, _ := medianOf(5, func() { v.expect(http.StatusOK, page, nil) })
		slowest = max(slowest, took)
		fmt.Fprintf(&report, "%4d ms  %s\n", took.Milliseconds(), page)
	}
	fmt.Fprint(os.Stdout, &report) // a benchmark's log is cut short
	b.ReportMetric(slowest.Seconds()*1000, "ms/slowest-page")

	const writes = 3000
	alone, aloneWorst := medianOf(writes, submit)
	var reading sync.WaitGroup
	var done atomic.Bool
	reading.Go(func() {
		for i := 0; !done.Load(); i++ {
			v.ask(pages[i%len(pages)], nil)
		}
	})
	beside, besideWorst := medianOf(writes, submit)
	done.Store(true)
	reading.Wait()
	for unit, took := range map[string]time.Duration{"ms/write": alone, "ms/write-p99": aloneWorst, "ms/write-while-read": beside, "ms/write-while-read-p99": besideWorst} {
		b.ReportMetric(took.Seconds()*1000, unit)
	}
	if *pictures != "" {
		browser := newBrowser(b, s)
		browser.visit(s.OK("web"))
		for name, path := range map[string]string{"fleet": "/", "faults": "/faults"} {
			browser.visit(path)
			browser.photograph(*pictures + "/large-" + name + ".png")
		}
	}
}
