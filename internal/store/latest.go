package store

import (
	"context"
	"database/sql"
	"fmt"
)

// Latest returns a Reader for one query that is asked all the time. It keeps each text prepared for good, and
// takes no snapshot, so two queries may see different commits.
func (db *DB) Latest(ctx context.Context) Reader { return latest{ctx, db} }

type latest struct {
	ctx context.Context
	db  *DB
}

func (l latest) query(text string, args []any) (*sql.Rows, error) {
	var rows *sql.Rows
	stmt, err := l.prepare(text)
	if err == nil {
		rows, err = stmt.QueryContext(l.ctx, args...)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrAway, err)
	}
	return rows, nil
}

func (l latest) prepare(text string) (*sql.Stmt, error) {
	if stmt, found := l.db.prepared.Load(text); found {
		return stmt.(*sql.Stmt), nil
	}
	stmt, err := l.db.pool.PrepareContext(l.ctx, text)
	if err != nil {
		return nil, err
	}
	first, raced := l.db.prepared.LoadOrStore(text, stmt)
	if raced {
		_ = stmt.Close()
	}
	return first.(*sql.Stmt), nil
}
