package faults

import (
	"context"
	"errors"
	"os"
	"os/exec"
	account "os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/ostler-fleet/ostler/test/faults/check"
	"github.com/ostler-fleet/ostler/test/rig"
)

// A disk is a file system of the database's own, which can be filled.
type disk string

func (s *site) newDisk() disk {
	dir := s.path("disk")
	must(s.t, os.Mkdir(dir, 0o755))
	must(s.t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=512m,mode=1777"))
	s.t.Cleanup(func() { must(s.t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return disk(dir)
}

// fill takes all the room that there is.
func (d disk) fill() error {
	ballast, err := os.OpenFile(filepath.Join(string(d), "ballast"), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer ballast.Close()
	info, err := ballast.Stat()
	if err != nil {
		return err
	}
	for size, step := info.Size(), int64(16<<20); step >= 4096; {
		switch err := syscall.Fallocate(int(ballast.Fd()), 0, size, step); {
		case err == nil:
			size += step
		case errors.Is(err, syscall.ENOSPC):
			step /= 2
		case !errors.Is(err, syscall.EINTR):
			return err
		}
	}
	return nil
}

func (d disk) free() error { return os.Remove(filepath.Join(string(d), "ballast")) }

// startPostgres starts an instance on the site's disk, and returns its socket.
func (s *site) startPostgres() string {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	rig.Require(s.t, len(found) > 0, "PostgreSQL")
	nobody, err := account.Lookup("nobody") // it will not run as root
	must(s.t, err)
	uid, _ := strconv.Atoi(nobody.Uid)
	gid, _ := strconv.Atoi(nobody.Gid)
	data, sockets := filepath.Join(string(s.disk), "data"), s.path("pg")
	must(s.t, errors.Join(os.Mkdir(sockets, 0o700), os.Chown(sockets, uid, gid)))
	command := func(program string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(filepath.Dir(found[len(found)-1]), program), append(args, "-D", data)...)
		cmd.Dir, cmd.Env = "/", []string{}
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, Pdeathsig: syscall.SIGQUIT}
		return cmd
	}
	// With small segments, a full disk stops the log as well as the tables.
	if out, err := command("initdb", "-U", "ostler", "-A", "trust", "-E", "UTF8", "--no-sync", "--wal-segsize=1").CombinedOutput(); err != nil {
		s.t.Fatalf("initdb: %v\n%s", err, out)
	}
	s.postgres = s.newDaemon(database, func() *exec.Cmd {
		return command("postgres", "-k", sockets, "-c", "listen_addresses=", "-c", "max_wal_size=16MB", "-c", "max_connections=300")
	})
	s.postgres.start()
	s.t.Cleanup(func() { s.postgres.stop(syscall.SIGQUIT) })
	rig.Eventually(s.t, "PostgreSQL answers", func() bool {
		return s.withPostgres(func(context.Context, *pgx.Conn) error { return nil }) == nil
	})
	return filepath.Join(sockets, ".s.PGSQL.5432")
}

func (s *site) withPostgres(do func(context.Context, *pgx.Conn) error) error {
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, "postgres://ostler@/postgres?host="+s.path("pg"))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return do(ctx, conn)
}

// auditHead has PostgreSQL note which server moves the site's head, since most commits leave no event to tell by.
func (s *site) auditHead() {
	must(s.t, s.withPostgres(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, `CREATE SCHEMA audit;
			CREATE TABLE audit.heads (n bigserial, server text, term bigint, last_commit bigint);
			CREATE FUNCTION audit.note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
				INSERT INTO audit.heads (server, term, last_commit) VALUES (current_setting('application_name'), NEW.term, NEW.last_commit);
				RETURN NULL;
			END $$;
			CREATE TRIGGER audit AFTER UPDATE OF term, last_commit ON site FOR EACH ROW EXECUTE FUNCTION audit.note()`)
		return err
	}))
}

func (s *site) heads() (heads []check.Head, err error) {
	if s.postgres == nil {
		return nil, nil
	}
	err = s.withPostgres(func(ctx context.Context, conn *pgx.Conn) error {
		rows, _ := conn.Query(ctx, `SELECT server, term, last_commit FROM audit.heads ORDER BY n`) // its error comes with the rows
		heads, err = pgx.CollectRows(rows, pgx.RowToStructByPos[check.Head])
		return err
	})
	return heads, err
}
