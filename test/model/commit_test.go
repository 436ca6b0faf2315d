package model

import (
	"database/sql"
	"io"
	"net"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
	"github.com/ostler-fleet/ostler/internal/work/job"
	"github.com/ostler-fleet/ostler/test/rig"
)

// A relay stands between a site and PostgreSQL.
type relay struct {
	mu   sync.Mutex
	near []net.Conn
	shut bool
}

func newRelay(t *testing.T, location string) (*relay, string) {
	config, err := pgconn.ParseConfig(location)
	l, unheard := net.Listen("tcp", "127.0.0.1:0")
	if err != nil || unheard != nil {
		t.Fatal(err, unheard)
	}
	network, address := pgconn.NetworkAddress(config.Host, config.Port)
	r := &relay{}
	t.Cleanup(func() { l.Close(); r.cut(true) })
	go func() {
		for near, err := l.Accept(); err == nil; near, err = l.Accept() {
			far, err := net.Dial(network, address)
			r.mu.Lock()
			if r.near = append(r.near, near); r.shut || err != nil {
				near.Close()
			}
			r.mu.Unlock()
			if err == nil {
				go func() { _, _ = io.Copy(near, far); near.Close() }()
				go func() { forward(far, near); far.Close() }()
			}
		}
	}()
	relayed, _ := url.Parse(location)
	query := relayed.Query()
	query.Set("host", "127.0.0.1")
	query.Set("port", strconv.Itoa(l.Addr().(*net.TCPAddr).Port))
	query.Set("sslmode", "disable")
	relayed.RawQuery = query.Encode()
	return r, relayed.String()
}

// forward drops a request to cancel, which the driver sends when a connection breaks, as a partition would.
func forward(far io.Writer, near io.Reader) {
	const cancelCode = "\x04\xd2\x16\x2e"
	var head [8]byte
	if _, err := io.ReadFull(near, head[:]); err == nil && string(head[4:]) != cancelCode {
		_, _ = io.Copy(far, io.MultiReader(strings.NewReader(string(head[:])), near))
	}
}

// cut ends every connection, and with shut takes no more.
func (r *relay) cut(shut bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.near {
		conn.Close()
	}
	r.near, r.shut = nil, shut
}

// The connection breaks while PostgreSQL is still committing, so a read would not see the commit, although it will succeed.
func TestACommitWhoseAnswerIsLostIsLookedUp(t *testing.T) {
	for name, staysAway := range map[string]bool{"the database is back at once": false, "it stays away": true} {
		t.Run(name, func(t *testing.T) {
			location := storetest.Postgres(t)
			r, relayed := newRelay(t, location)
			s := newSite(t, relayed)
			db, err := sql.Open("pgx", location)
			if err != nil {
				t.Fatal(err)
			}
			defer db.Close()
			brake, err := db.Begin()
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _ = brake.Rollback() }()
			_, unset := db.Exec(`CREATE TABLE brake (); CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM FROM brake; RETURN NULL; END';
				CREATE CONSTRAINT TRIGGER slow AFTER INSERT ON events INITIALLY DEFERRED FOR EACH ROW WHEN (NEW.kind = 'test') EXECUTE FUNCTION slow()`)
			if _, err := brake.Exec(`LOCK brake`); err != nil || unset != nil {
				t.Fatal(unset, err)
			}
			awaitBlocked := func(what string, want int) {
				rig.Eventually(t, what, func() bool {
					var blocked int
					return db.QueryRow(`SELECT count(DISTINCT pid) FROM pg_locks WHERE relation = 'site'::regclass AND cardinality(pg_blocking_pids(pid)) > 0`).Scan(&blocked) == nil && blocked == want
				})
			}

			// The first holds the writer until the other two are waiting, so that those share a commit.
			answers, queued := make(chan error, 3), make(chan struct{})
			post := func(command control.Command) {
				if err := s.writer.Post(t.Context(), command, func(err error) { answers <- err }); err != nil {
					t.Fatal(err)
				}
			}
			began := make(chan struct{})
			post(func(*control.Tx) error { close(began); <-queued; return nil })
			<-began
			for range 2 {
				post(func(tx *control.Tx) error { tx.Emit(fleet.Event{Kind: "test"}); return nil })
			}
			close(queued)
			<-answers
			awaitBlocked("the commit is under way", 1)
			if r.cut(staysAway); !staysAway {
				awaitBlocked("the writer waits for it", 2)
				_ = brake.Rollback()
			}
			for range 2 {
				if err := <-answers; staysAway != (err != nil) || staysAway && !strings.Contains(err.Error(), "may have taken effect") {
					t.Errorf("the answer is %v", err)
				}
			}
			_ = brake.Rollback()
			r.cut(false)
			rig.Eventually(t, "it writes again", func() bool {
				return s.writer.Do(t.Context(), func(tx *control.Tx) error { tx.Emit(fleet.Event{Kind: "later"}); return nil }) == nil
			})
			var times int
			if err := db.QueryRow(`SELECT count(*) FROM events WHERE kind = 'test'`).Scan(&times); err != nil || times != 2 {
				t.Errorf("two commands took effect %d times: %v", times, err)
			}
		})
	}
}

func TestADeposedWriterAnswersNothingFromMemory(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		s := newSite(t, location)
		if _, err := storetest.Open(t, location).TakeTerm(); err != nil {
			t.Fatal(err)
		}
		if err := s.writer.Do(t.Context(), func(*control.Tx) error { return nil }); err == nil || s.stop() == nil {
			t.Errorf("a command that changes nothing gave %v", err)
		}
	})
}

func TestAWriterWhoseDatabaseHasLostCommitsStops(t *testing.T) {
	location := storetest.SQLite(t)
	s := newSite(t, location)
	s.do(func(tx *control.Tx) error { tx.Emit(fleet.Event{Kind: "test"}); return nil })
	other := storetest.Open(t, location).Begin()
	if other.Exec(`UPDATE site SET last_commit = last_commit - 1`); other.Commit() != nil {
		t.Fatal(other.Err())
	}
	if err := s.writer.Do(t.Context(), func(tx *control.Tx) error { tx.Emit(fleet.Event{Kind: "test"}); return nil }); err == nil || s.stop() == nil {
		t.Errorf("the write gave %v", err)
	}
}

func TestAStallOfTheServersIsNotAnAgentsSilence(t *testing.T) {
	const grace, stall = 5 * time.Minute, 4 * time.Minute
	for name, stalls := range map[string]func(*site){
		"load":   func(s *site) { _ = s.stop(); s.loadTakes = stall; s.start() },
		"commit": func(s *site) { s.do(func(*control.Tx) error { time.Sleep(stall); return nil }) },
	} {
		t.Run(name, func(t *testing.T) {
			play(t, 0, 1, func(w *world) {
				id := w.submit(job.Spec{Array: 1})
				w.agents[0].disconnect()
				stalls(w.site)
				for _, want := range []fleet.State{fleet.Running, fleet.Failed} {
					time.Sleep(grace - time.Second)
					if synctest.Wait(); w.job(id).State != want {
						t.Errorf("the job is %s, want %s", w.job(id).State, want)
					}
				}
			})
		})
	}
}
