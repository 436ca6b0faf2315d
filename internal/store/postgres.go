package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"golang.org/x/sys/unix"
)

const (
	connectTimeout = 5 * time.Second
	// deadAfter ends a connection whose packets go unanswered, which the kernel would keep for a quarter of an hour.
	deadAfter = 15 * time.Second
)

func (db *DB) openPostgres() (*sql.DB, error) {
	config, err := pgx.ParseConfig(db.dialect.source)
	if err != nil {
		return nil, err
	}
	config.ConnectTimeout, config.DialFunc = cmp.Or(config.ConnectTimeout, connectTimeout), db.wires.dial
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "ostler")
	return stdlib.OpenDB(*config, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		// With it off, what has been acknowledged may not be on disk.
		_, err := conn.Exec(ctx, `SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
			SELECT set_config('idle_in_transaction_session_timeout', '2min', false)`) // a frozen reader would hold up a migration
		return err
	})), nil
}

// abandonAfter is the statement that has PostgreSQL end a transaction whose server has gone quiet in it, and so free its locks.
func abandonAfter(d time.Duration, local bool) string {
	return fmt.Sprintf(`SELECT set_config('idle_in_transaction_session_timeout', '%d', %t), set_config('tcp_user_timeout', '%[1]d', %[2]t)`, d.Milliseconds(), local)
}

// YieldAfter keeps a writer that freezes, or is cut off, from holding up its successor for longer than d.
func (db *DB) YieldAfter(d time.Duration) {
	db.dropWriter()
	db.session = abandonAfter(d, false)
}

// Sever makes all use of a PostgreSQL database fail from now on, and ends what is waiting for it. Close must still follow.
func (db *DB) Sever() {
	db.wires.mu.Lock()
	defer db.wires.mu.Unlock()
	db.wires.severed = true
	for conn := range db.wires.open {
		_ = conn.Close()
	}
}

// wires are a database's connections. To close them costs each statement nothing, as a context would.
type wires struct {
	mu      sync.Mutex
	open    map[net.Conn]struct{}
	severed bool
}

var errSevered = errors.New("this server no longer leads")

func (w *wires) dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{KeepAlive: deadAfter / 3, Control: func(_, _ string, raw syscall.RawConn) error {
		return raw.Control(func(fd uintptr) {
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(deadAfter.Milliseconds())) // a Unix socket has no need
		})
	}}
	conn, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.severed {
		return nil, errors.Join(errSevered, conn.Close())
	} else if w.open == nil {
		w.open = make(map[net.Conn]struct{})
	}
	w.open[conn] = struct{}{}
	return wire{conn, w}, nil
}

type wire struct {
	net.Conn
	of *wires
}

func (c wire) Close() error {
	c.of.mu.Lock()
	delete(c.of.open, c.Conn)
	c.of.mu.Unlock()
	return c.Conn.Close()
}
