package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/test/rig"
)

// restore loses the server and its home, does what is to happen meanwhile, and starts a server from a backup.
func restore(t *testing.T, s *rig.Site, server *rig.Process, file string, meanwhile ...func()) *rig.Process {
	t.Helper()
	restoreHome(t, s, server, file, meanwhile...)
	return s.Server("")
}

// restoreHome is restore without the new server.
func restoreHome(t *testing.T, s *rig.Site, server *rig.Process, file string, meanwhile ...func()) {
	t.Helper()
	server.Kill()
	s.LoseDatabase()
	if err := os.RemoveAll(s.Path("home")); err != nil {
		t.Fatal(err)
	}
	for _, do := range meanwhile {
		do()
	}
	s.OK("restore", file)
}

// awaitDoubts waits for exactly these doubts, each written as its kind, its name and its choices.
func awaitDoubts(t *testing.T, s *rig.Site, want ...string) (status api.Restore) {
	t.Helper()
	c := s.Client()
	if !rig.Poll(func() bool {
		status, _ = c.Restore(t.Context())
		var got []string
		for _, d := range status.Doubts {
			got = append(got, d.Kind+" "+d.Name+": "+strings.Join(d.Choices, " "))
		}
		return slices.Equal(got, want)
	}) {
		t.Fatalf("want the doubts %q, and have:\n%s\n%s", want, s.OK("restore", "status"), s.OK("events"))
	}
	return status
}

// checkRan checks what has run by its own account, in any order.
func checkRan(t *testing.T, s *rig.Site, want string) {
	t.Helper()
	if got := strings.Join(slices.Sorted(slices.Values(s.Lines("ran"))), " "); got != want {
		t.Errorf("ran %q, want %q", got, want)
	}
}

func release(s *rig.Site, files ...string) {
	for _, file := range files {
		s.Write(file, "")
	}
}

func TestNoFinishedTaskRunsAgainAfterARestore(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	server := s.Server("")
	s.Agent("n1", 4)
	user := s.With("OSTLER_TOKEN=" + s.Token("user", "ann"))
	lasting := s.Submit("echo lasting >> ran; "+untilFile("end"), "--name", "lasting")
	first := s.Submit("echo first >> ran; "+untilFile("first"), "--name", "first")
	array := s.Submit("echo $OSTLER_TASK >> ran; "+untilFile("go$OSTLER_TASK"), "--array", "8", "--name", "array")
	awaitLines(t, s, "ran", 4)
	s.OK("backup", "site.backup")

	// Tasks 0 to 3 end and are forgotten, 4 ends while there is no server, and 5 goes on, as does a job that the backup lacks.
	later := user.Submit("echo later >> ran; "+untilFile("end")+"; exit 3", "--priority", "1")
	release(s, "first")
	s.Ended(first)
	release(s, "go0", "go1", "go2", "go3")
	awaitLines(t, s, "ran", 9)
	server = restore(t, s, server, "site.backup", func() { release(s, "go4") })

	task5 := "run task 5 of job " + array[:8] + ": adopt delete"
	unknown := "run task 0 of job " + later[:8] + ": adopt delete"
	jobs := []string{"job array: rerun abandon", "job first: rerun abandon"}
	if got := rig.JSON[api.Restore](s, "restore", "status"); !got.Restoring {
		t.Fatalf("status %+v", got)
	}
	rig.Eventually(t, "task 4 is known", func() bool { return s.Job(array).Tasks.Succeeded == 1 })
	awaitDoubts(t, s, append([]string{unknown, task5}, jobs...)...)
	if j := s.Job(array); !strings.Contains(j.Waiting, "7 of its 8 tasks may have run") || j.Runs[0].Subcategory != "outcome-lost" {
		t.Errorf("the array: %+v", j)
	}
	if r := user.Run("job", "list"); !strings.Contains(r.Stderr, "restore mode") || !strings.Contains(server.Stderr(), "RESTORE MODE") {
		t.Errorf("the mode is easy to miss:\n%s%s", r.Stderr, server.Stderr())
	}
	s.OK("run", "true")
	s.Refused("doubts are left: 4", "restore", "finish")
	s.Refused("a second time", "restore", "rerun", "array")
	user.Refused("needs the role admin", "restore", "adopt", "--all", "run")
	s.OK("restore", "adopt", "--all", "run")

	// The mode and its decisions outlast a restart.
	server.Kill()
	s.Server("")
	awaitDoubts(t, s, jobs...)
	s.OK("restore", "abandon", "array", first[:6])
	release(s, "go5", "end")
	if j := s.Ended(array); j.Tasks.Succeeded != 2 || j.Tasks.Cancelled != 6 {
		t.Errorf("the array: %+v", j.Tasks)
	}
	if j := s.Ended(later); j.User != "ann" || len(j.Runs) != 1 || *j.Runs[0].ExitCode != 3 || s.Ended(lasting).State != api.Succeeded {
		t.Errorf("the adopted job: %+v", j)
	}
	s.OK("restore", "finish")
	if r := s.Run("node", "list"); r.Stderr != "" {
		t.Errorf("after the mode: %s", r.Stderr)
	}
	checkRan(t, s, "0 1 2 3 4 5 first lasting later")
}

func TestADatabaseThatIsCopiedBackIsNoticed(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	server, agent := s.Server(""), s.Agent("n1", 1)
	var putBack func()
	copyHome := func(from, to string) {
		t.Helper()
		server.Stop()
		agent.Kill() // so what it has seen must be on its disk
		if err := os.RemoveAll(s.Path(to)); err != nil {
			t.Fatal(err)
		} else if err := os.CopyFS(s.Path(to), os.DirFS(s.Path(from))); err != nil {
			t.Fatal(err)
		}
		if from == "home" {
			putBack = s.SaveDatabase()
		} else {
			putBack()
		}
		server, agent = s.Server(""), s.Agent("n1", 1)
	}
	id := s.Submit("echo $OSTLER_TASK >> ran; "+untilFile("go"), "--array", "3", "--name", "array")
	awaitLines(t, s, "ran", 1)
	copyHome("home", "copy")
	release(s, "go")
	s.Ended(id)
	if rig.JSON[api.Restore](s, "restore", "status").Restoring {
		t.Fatal("a plain restart began restore mode")
	}

	// The second time, the file is from an earlier epoch than the agent has seen.
	epochs := map[string]bool{}
	for range 2 {
		copyHome("copy", "home")
		if status := awaitDoubts(t, s, "job array: rerun abandon"); !strings.Contains(status.Cause, "older copy") {
			t.Errorf("status %+v", status)
		}
		s.OK("run", "true")
		epochs[rig.JSON[struct{ Epoch string }](s, "backup", "site.backup").Epoch] = true
	}
	checkRan(t, s, "0 1 2")
	if len(epochs) != 2 || len(s.Events("restore.began")) != 1 {
		t.Errorf("epochs %v, and the events %+v", epochs, s.Events("restore.began"))
	}

	// Force starts nothing, and a person's word still does.
	s.OK("restore", "finish", "--force")
	s.OK("run", "true")
	checkRan(t, s, "0 1 2")
	s.OK("restore", "rerun", "array")
	s.OK("job", "wait", id)
	checkRan(t, s, "0 0 1 1 2 2")

	// A backup from within the mode is restored twice, and the tasks have run again since.
	for range 2 {
		server = restore(t, s, server, "site.backup")
		awaitDoubts(t, s, "job array: rerun abandon")
		s.OK("run", "true")
	}
	checkRan(t, s, "0 0 1 1 2 2")
}

func TestAnAgentThatEnrolledAfterTheBackupKeepsItsRuns(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	server := s.Server("")
	s.OK("backup", "site.backup")
	agent := s.Agent("n1", 2)
	kept, doomed := s.Submit("echo kept >> ran; "+untilFile("end")), s.Submit("echo doomed >> ran; "+untilFile("never"))
	awaitLines(t, s, "ran", 2)
	restore(t, s, server, "site.backup")
	if r := agent.Wait(); !strings.Contains(r.Stderr, "join again") {
		t.Errorf("the agent said: %s", r.Stderr)
	}
	if status := rig.JSON[api.Restore](s, "restore", "status"); len(status.Doubts) != 1 || status.Doubts[0].Kind != "agent" {
		t.Errorf("status %+v", status)
	}
	s.Agent("n1", 2, "--join", s.Token("agent", ""))
	s.OK("restore", "adopt", "task 0 of job "+kept[:8])
	s.OK("restore", "delete", "task 0 of job "+doomed[:8])
	awaitDoubts(t, s)
	release(s, "end")
	s.OK("job", "wait", kept)
	checkRan(t, s, "doomed kept")
}

func TestARestoredServiceIsLeftAsItIs(t *testing.T) {
	a := newApp(t, "", 1, 6)
	defer a.done()
	roles := func(version string, web string) string {
		return `
- {name: db, singleton: true, placement: strict, failures: {startWindow: 10ms}, update: {watch: 10ms}, command: [sh, -c, 'echo db` + version + ` >> DIR/ran; exec sleep 600']}
- {name: web, count: ` + web + `, failures: {startWindow: 10ms}, command: [sh, -c, 'echo web >> DIR/ran; exec sleep 600']}`
	}
	a.up(roles("1", "1"))
	a.OK("service", "wait", "app")
	a.OK("backup", "same.backup")

	// A service that is just as the backup has it needs nobody's word.
	a.server = restore(t, a.Site, a.server, "same.backup")
	a.client = a.Client()
	awaitDoubts(t, a.Site)
	a.OK("restore", "finish")

	a.up(roles("2", "2"))
	a.OK("service", "wait", "app")
	before := a.running()
	a.server = restore(t, a.Site, a.server, "same.backup")
	a.client = a.Client()
	awaitDoubts(t, a.Site, "instance app/db/0: adopt delete", "instance app/web/1: adopt delete", "service app: confirm")
	a.Refused("first adopt or delete", "restore", "confirm", "app")
	a.OK("restore", "adopt", "--all", "instance")
	if status := awaitDoubts(t, a.Site, "service app: confirm"); !strings.Contains(status.Doubts[0].Why, "would replace db/0") {
		t.Errorf("status %+v", status)
	}
	a.up(roles("2", "2"))
	if r := a.Run("restore", "confirm", "app"); r.Status != 0 && !strings.Contains(r.Stderr, "is in doubt") {
		t.Errorf("confirm: %s", r.Stderr)
	}
	a.OK("service", "wait", "app")
	a.OK("restore", "finish")
	for seat, i := range a.running() {
		if i.PID != before[seat].PID {
			t.Errorf("%s was %+v, and is %+v", seat, before[seat], i)
		}
	}
	checkRan(t, a.Site, "db1 db2 web web")
}

func TestARestoredLabWaitsForAPerson(t *testing.T) {
	s, server, _ := startLab(t, 3, "echo reimage >> ran", "")
	held := rig.JSON[api.Lease](s, "lease", "take", "m1")
	whole := s.Submit("echo whole >> ran; "+untilFile("go"), "--nodes", "2", "--resource-class", "trial", "--name", "whole")
	awaitLines(t, s, "ran", 3)
	next := s.Submit("echo next >> ran", "--nodes", "2", "--resource-class", "trial", "--name", "next")
	expires := rig.JSON[api.Lease](s, "lease", "renew", held.ID, "--ttl", "1h").ExpiresAt
	s.OK("backup", "site.backup")
	release(s, "go")
	s.OK("job", "wait", next)
	s.OK("lease", "take", "m2")

	// The restored lease is made overdue, so that the test neither waits nor races its expiry.
	restoreHome(t, s, server, "site.backup")
	if s.Exec(`UPDATE leases SET lease = replace(lease, $1, $2) WHERE lease LIKE '%' || $1 || '%'`,
		expires.Format(time.RFC3339Nano), expires.Add(-time.Hour).Format(time.RFC3339Nano)) != 1 {
		t.Fatal("the lease was not changed")
	}
	s.Server("")
	awaitDoubts(t, s, "machine m1: confirm", "machine m2: confirm", "machine m3: confirm", "job next: rerun abandon", "job whole: rerun abandon")
	s.Refused("m2 is unconfirmed", "lease", "take", "m2")
	s.Refused("nobody has confirmed", "node", "reimage", "m2")
	s.OK("restore", "confirm", "m2", "m3")
	if s.Node("m1").Lease == nil {
		t.Error("the lease of a machine that nobody has confirmed has expired")
	}
	s.OK("restore", "confirm", "--all", "machine")
	if l := s.Node("m1").Lease; l != nil {
		t.Errorf("the overdue lease: %+v", l)
	}
	checkRan(t, s, "next reimage reimage reimage reimage whole")

	s.OK("restore", "abandon", "next")
	s.OK("restore", "rerun", "whole")
	s.OK("job", "wait", whole)
	s.OK("restore", "finish")
	checkRan(t, s, "next reimage reimage reimage reimage reimage reimage whole whole")
}

func TestRestoredOperationsAndLeasesWait(t *testing.T) {
	s, server, runner := startLab(t, 2, "echo $OSTLER_TARGET >> ran; "+untilFile("go"), "")
	runner.Stop()
	rig.Eventually(t, "the runner has gone", func() bool { return !s.Node("runner").Reachable })
	s.Start("node", "reimage", "m1")
	rig.Eventually(t, "the reimage waits", func() bool { return len(s.Events("operation.began")) == 1 })
	s.Start("lease", "take", "m1", "--wait")
	rig.Eventually(t, "the lease waits", func() bool { return len(leasesOf(s)) == 1 })
	waiting := leasesOf(s)[0].ID[:8]
	s.OK("backup", "site.backup")
	s.Agent("runner", 8)
	awaitLines(t, s, "ran", 1)

	restore(t, s, server, "site.backup")
	step := awaitDoubts(t, s, "machine m1: confirm", "machine m2: confirm", "run reimage of m1: delete", "operation reimage of m1: rerun abandon", "lease "+waiting+": confirm abandon").Doubts[2]
	s.Refused("nobody has confirmed", "restore", "rerun", "--all", "operation")
	s.Refused("is running against node m1", "restore", "confirm", "--all", "machine")
	s.Refused("is not a choice", "restore", "adopt", step.ID)
	release(s, "go")
	awaitDoubts(t, s, "machine m1: confirm", "operation reimage of m1: rerun abandon", "lease "+waiting+": confirm abandon")
	s.OK("restore", "confirm", "m1")
	s.OK("restore", "abandon", "reimage of m1")
	if l := s.Node("m1").Lease; l != nil {
		t.Errorf("a lease was granted on the strength of old records: %+v", l)
	}
	s.OK("restore", "confirm", waiting)
	if s.Node("m1").Lease == nil {
		t.Error("the lease that was confirmed was not granted")
	}
	checkRan(t, s, "m1")
}

func TestAServiceThatTheBackupLacksGetsItsInstanceBack(t *testing.T) {
	a := newApp(t, "", 1, 2)
	defer a.done()
	a.OK("backup", "site.backup")
	const roles = `
- {name: db, singleton: true, placement: strict, command: [sh, -c, 'echo >> count; wc -l < count >> DIR/ran; exec sleep 600']}`
	a.up(roles)
	awaitLines(t, a.Site, "ran", 1)
	restore(t, a.Site, a.server, "site.backup")
	a.client = a.Client()
	awaitDoubts(t, a.Site, "instance app/db/0: adopt delete")
	a.Refused("apply its file again", "restore", "adopt", "app/db/0")
	a.apply(roles)
	awaitDoubts(t, a.Site, "instance app/db/0: adopt delete", "service app: confirm")
	a.OK("restore", "adopt", "app/db/0")
	awaitDoubts(t, a.Site)
	checkRan(t, a.Site, "1")

	// Its successor finds the same data folder.
	a.OK("service", "restart", "app")
	awaitLines(t, a.Site, "ran", 2)
	checkRan(t, a.Site, "1 2")
}
