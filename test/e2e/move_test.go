package e2e

import (
	"bytes"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
	"github.com/ostler-fleet/ostler/test/rig"
)

const dbPassword = "hunter2-of-the-database"

// movable returns a site on SQLite, and an empty database whose URL has a password.
func movable(t *testing.T) (s *rig.Site, target string) {
	u, _ := url.Parse(storetest.Postgres(t))
	if _, has := u.User.Password(); !has {
		u.User = url.UserPassword(u.User.Username(), dbPassword)
	}
	s = rig.New(t)
	s.DB = ""
	return s, u.String()
}

func sameTables(a, b map[string][][]byte) bool {
	for name := range a {
		if name != "migrations" && !slices.EqualFunc(slices.SortedFunc(slices.Values(a[name]), bytes.Compare), slices.SortedFunc(slices.Values(b[name]), bytes.Compare), bytes.Equal) {
			return false
		}
	}
	return len(a) == len(b)
}

func TestASiteMovesToPostgreSQLUnderRunningWork(t *testing.T) {
	t.Parallel()
	s, target := movable(t)
	server, agent := s.Server(""), s.Agent("n1", 1)
	ann := s.With("OSTLER_TOKEN=" + s.Token("user", "ann"))
	setSecret(t, s, "key", "queued")
	s.OK("run", "true")
	running, queued := ann.Submit("echo running >> ran; "+untilFile("go")), s.Submit("echo $KEY >> ran", "--secret", "key")
	awaitLines(t, s, "ran", 1)
	cursor := eventsSince(t, s.Client(), "").Next
	s.Refused("stop it for the move", "db", "move", target)
	s.With("OSTLER_HOME="+s.Path("other")).Refused("to itself", "db", "move", target, "--from", "home/ostler.db")

	server.Kill() // so that its last commits are only in the log beside the file
	r := s.With("OSTLER_DB="+target).Run("db", "move")
	if r.Status != 0 || !strings.Contains(r.Stdout, "checked its") {
		t.Fatalf("db move: %+v", r)
	}
	said := r.Stdout + r.Stderr + strings.Join(s.Lines("home/ostler.db"), "")
	for _, args := range [][]string{{"server"}, {"up"}, {"db", "move", target}} {
		r := s.Run(args...)
		if said += r.Stderr; r.Status == 0 || !strings.Contains(r.Stderr, "has moved to postgres") || !strings.Contains(r.Stderr, "mv "+s.Path("home/ostler.db.moved")) {
			t.Errorf("%s after the move: %+v", args[0], r)
		}
	}

	s.DB = target
	server = s.Server("")
	release(s, "go")
	if a, b := ann.Ended(running), s.Ended(queued); a.State != api.Succeeded || b.State != api.Succeeded || agent.Exited() {
		t.Errorf("the jobs: %+v\n%+v", a, b)
	}
	checkRan(t, s, "queued running")
	if rig.JSON[api.Restore](s, "restore", "status").Restoring || len(eventsSince(t, s.Client(), cursor).Events) == 0 {
		t.Error("the site's history was broken")
	}
	if said += server.Stop().Stderr; strings.Contains(said, dbPassword) {
		t.Errorf("the password shows: %s", said)
	}

	// The way back is to an older copy, as the agent can tell.
	if err := os.Rename(s.Path("home/ostler.db.moved"), s.Path("home/ostler.db")); err != nil {
		t.Fatal(err)
	}
	s.DB = ""
	s.Refused("is not empty", "db", "move", target)
	s.Server("")
	rig.Eventually(t, "restore mode begins", func() bool { return len(s.Events("restore.began")) == 1 })
}

func TestAMoveThatIsKilledIsRunAgain(t *testing.T) {
	t.Parallel()
	s, target := movable(t)
	server := s.Server("")
	s.OK("node", "add", "m1")
	server.Stop()
	s.Exec(`WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000) INSERT INTO users SELECT 'u' || i, i FROM n`)
	want, moved := s.Tables(), *s
	moved.DB = target
	check := func(when string) {
		t.Helper()
		if r := s.Run("db", "move", target); r.Status != 0 && !strings.Contains(r.Stderr, "has moved to") || !sameTables(want, moved.Tables()) {
			t.Fatalf("%s: %+v", when, r)
		}
		s.Refused("has moved to", "server")
	}
	startOver := func() {
		if moved.LoseDatabase(); os.Rename(s.Path("home/ostler.db.moved"), s.Path("home/ostler.db")) != nil {
			t.Fatal("the SQLite file was not kept")
		}
	}
	isNote := func() bool { info, err := os.Stat(s.Path("home/ostler.db")); return err == nil && info.Size() < 4096 }
	for when, reached := range map[string]func() bool{
		"while it copies": func() bool {
			return moved.Exec(`SELECT FROM pg_locks WHERE classid = 'pg_namespace'::regclass AND objid = current_schema()::regnamespace`) > 0
		},
		"once the file is out of use": isNote,
	} {
		move := s.Start("db", "move", target)
		rig.Eventually(t, "it is killed "+when, func() bool { return reached() || move.Exited() })
		move.Kill()
		check("killed " + when)
		startOver()
	}

	// The two states that are too brief to hit: the note is there, and the copy is committed or is not.
	check("unharmed")
	unfinished := strings.Replace(strings.Join(s.Lines("home/ostler.db"), "\n"), `"finished": true`, `"finished": false`, 1)
	for _, committed := range []bool{true, false} {
		if s.Write("home/ostler.db", unfinished); !committed {
			moved.LoseDatabase()
		}
		s.Refused("was cut short", "server")
		s.OK("db", "move", target)
		check("after a note was left")
	}
}

func TestAMoveThatCannotBeMadeChangesNothing(t *testing.T) {
	t.Parallel()
	s, target := movable(t)
	s.Refused("no site to move", "db", "move", target)
	s.Server("", "--db", "site.db").Stop()
	s.DB = s.Path("site.db")
	s.Exec(`INSERT INTO settings VALUES ('odd', 7)`) // SQLite keeps a number where PostgreSQL can keep only bytes
	for _, tt := range [][2]string{
		{target, "copy"},
		{"other.db", "only to a postgres:// URL"},
		{"postgres://u:" + dbPassword + "@/db?host=" + s.Dir, "cannot open"},
		{"postgres://u:" + dbPassword + "%@/db?host=" + s.Dir, "malformed"},
		{"postgres:///db?connect_timeout=odd&password=" + dbPassword + "&host=" + s.Dir, "odd"},
	} {
		if r := s.Run("db", "move", tt[0], "--from", "site.db"); r.Status == 0 || !strings.Contains(r.Stderr, tt[1]) || !strings.Contains(r.Stderr, "hint:") || strings.Contains(r.Stderr, dbPassword) {
			t.Errorf("to %s: %+v", tt[0], r)
		}
	}
	s.Exec(`DELETE FROM settings WHERE name = 'odd'`)
	s.OK("db", "move", target, "--from", "site.db")
	s.Refused("has moved to", "server")
	s.DB = ""
	s.Refused("has moved to", "server")
}

func TestABackupIsRestoredOnEitherDatabase(t *testing.T) {
	t.Parallel()
	s, postgres := movable(t)
	server := s.Server("")
	s.Agent("n1", 2)
	lasting := s.Submit("echo lasting >> ran; " + untilFile("go"))
	s.OK("node", "down", "n1", "--reason", "it's \"é\"")
	awaitLines(t, s, "ran", 1)
	for _, next := range []string{postgres, postgres, "", ""} {
		s.OK("backup", "site.backup")
		server = restore(t, s, server, "site.backup", func() { s.DB = next })
		awaitDoubts(t, s)
		s.OK("restore", "finish")
		if n := s.Node("n1"); len(n.Runs) != 1 || len(n.Holds) != 1 || n.Holds[0].Reason != "it's \"é\"" || exists(s.Path("home/ostler.db")) != (next == "") {
			t.Fatalf("restored into %q: %+v", next, n)
		}
	}
	release(s, "go")
	s.OK("job", "wait", lasting)
	checkRan(t, s, "lasting")
}

func TestTheDatabaseIsKeptFromAgentsAndJobs(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	if s.DB == "" {
		s.DB = s.Path("site.db")
	}
	s.With("PGPASSWORD="+dbPassword).Start("up", "--listen", s.Listen, "--nodes", "1").Ready()
	env := s.OK("run", "env")
	for pid := range rig.Processes(s.Path("home/nodes")) {
		own, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
		env += string(own)
	}
	if !strings.Contains(env, "OSTLER_JOIN=") || strings.Contains(env, "OSTLER_DB") || strings.Contains(env, dbPassword) || exists(s.Path("home/ostler.db")) {
		t.Errorf("they have: %s", env)
	}
}
