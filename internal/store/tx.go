package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
)

// A writeConn is the writer's connection, with its prepared statements.
type writeConn struct {
	conn       *sql.Conn
	statements map[string]*sql.Stmt
}

func (c *writeConn) prepare(text string) (*sql.Stmt, error) {
	if stmt := c.statements[text]; stmt != nil {
		return stmt, nil
	}
	stmt, err := c.conn.PrepareContext(context.Background(), text)
	if err == nil {
		c.statements[text] = stmt
	}
	return stmt, err
}

// dropWriter closes the writer's connection for good, which rolls back whatever it had begun.
func (db *DB) dropWriter() {
	if db.writer == nil {
		return
	}
	for _, stmt := range db.writer.statements {
		_ = stmt.Close()
	}
	_ = db.writer.conn.Raw(func(any) error { return driver.ErrBadConn })
	db.writer = nil
}

// A Tx is one write transaction. Its first error sticks: later writes do
// nothing, and Commit returns it. A failed write spoils the whole transaction
// anyway, so callers need not check each one.
type Tx struct {
	db     *DB
	begin  string // the statement
	begun  bool
	sent   bool
	writes int
	err    error
}

// Begin returns a transaction, which costs nothing until it is used. The
// previous one must have ended.
func (db *DB) Begin() *Tx { return &Tx{db: db, begin: db.dialect.begin} }

// BeginLoad is Begin for reads that must all see the same commit, although another server may be writing.
func (db *DB) BeginLoad() *Tx { return &Tx{db: db, begin: db.dialect.beginLoad} }

// Writes counts the statements that the transaction has been given to execute.
func (tx *Tx) Writes() int { return tx.writes }

// Err returns the transaction's first error.
func (tx *Tx) Err() error { return tx.err }

// Exec executes a statement, and returns how many rows it changed.
func (tx *Tx) Exec(text string, args ...any) int64 {
	tx.writes++
	stmt := tx.statement(text)
	if stmt == nil {
		return 0
	}
	var changed int64
	result, err := stmt.Exec(portable(args)...)
	if err == nil {
		changed, err = result.RowsAffected()
	}
	tx.fail(text, err)
	return changed
}

func (tx *Tx) query(text string, args []any) (*sql.Rows, error) {
	stmt := tx.statement(text)
	if stmt == nil {
		return nil, tx.err
	}
	rows, err := stmt.Query(args...)
	tx.fail(text, err)
	return rows, tx.err
}

// statement begins the transaction if need be, and prepares text. It returns nil after an error.
func (tx *Tx) statement(text string) *sql.Stmt {
	if tx.err == nil && !tx.begun {
		tx.begun = true
		tx.fail(tx.begin, tx.db.control(tx.begin))
	}
	if tx.err != nil {
		return nil
	}
	stmt, err := tx.db.writer.prepare(text)
	tx.fail(text, err)
	return stmt
}

// Fail spoils the transaction with err, if that is not nil. It is for a read that later writes depend on.
func (tx *Tx) Fail(err error) { tx.fail("read", err) }

func (tx *Tx) fail(text string, err error) {
	if err != nil && tx.err == nil {
		tx.err = fmt.Errorf("%.30s: %w", text, err)
	}
}

// liveConn passes over the pool's connections that broke with the writer's last.
func (db *DB) liveConn() (conn *sql.Conn, err error) {
	for range maxConnections + 1 {
		if conn, err = db.pool.Conn(context.Background()); err != nil {
			break
		} else if err = conn.PingContext(context.Background()); err == nil {
			return conn, nil
		}
		_ = conn.Raw(func(any) error { return driver.ErrBadConn })
	}
	return nil, err
}

// control begins or ends a transaction on the writer's connection.
func (db *DB) control(text string) error {
	if db.writer == nil {
		conn, err := db.liveConn()
		if err != nil {
			return err
		}
		db.writer = &writeConn{conn: conn, statements: make(map[string]*sql.Stmt)}
		if db.session != "" {
			if _, err := conn.ExecContext(context.Background(), db.session); err != nil {
				return err
			}
		}
	}
	stmt, err := db.writer.prepare(text)
	if err == nil {
		_, err = stmt.Exec()
	}
	return err
}

// Commit puts the transaction on disk. After an error it may or may not be there.
func (tx *Tx) Commit() error {
	if tx.err == nil && tx.begun {
		tx.fail("COMMIT", tx.db.control("COMMIT"))
	}
	if tx.err != nil {
		tx.Rollback()
	}
	tx.begun = false
	return tx.err
}

// Rollback abandons the transaction, unless it has ended. The next one gets a
// new connection, since this one may be why it failed.
func (tx *Tx) Rollback() {
	if tx.begun {
		tx.begun = false
		tx.db.dropWriter()
	}
}
