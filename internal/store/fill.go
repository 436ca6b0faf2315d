package store

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pressly/goose/v3"

	"github.com/ostler-fleet/ostler/internal/backup"
)

// rowsAtOnce spares PostgreSQL a round trip for each row. SQLite has none, and is slow to bind many values.
const rowsAtOnce = 50

// fill replaces the rows of every table.
func (tx *Tx) fill(ctx context.Context, from contents) error {
	tables, err := tx.db.tables(tx)
	if err != nil {
		return err
	}
	for _, table := range slices.Backward(tables) {
		tx.Exec(`DELETE FROM ` + quote(table)) // the backup has the rows that migrations add
	}
	rows := 1
	if tx.db.dialect.goose == goose.DialectPostgres {
		rows = rowsAtOnce
	}
	var current backup.Table
	var insertMany string
	var waiting []any
	flush := func() error {
		if width := len(current.Columns); len(waiting) > 0 {
			insert := insertMany
			if len(waiting) < rows*width {
				insert = insertInto(current, len(waiting)/width)
			}
			tx.Exec(insert, waiting...)
			waiting = waiting[:0]
		}
		if err := tx.Err(); err != nil {
			return fmt.Errorf("fill %s: %w", tx.db.dialect.name, err)
		}
		return ctx.Err()
	}
	err = from(func(t backup.Table) error {
		err := flush()
		current, insertMany = t, insertInto(t, rows)
		return err
	}, func(values []any) error {
		// A PostgreSQL schema may have had others' tables too.
		if !slices.Contains(tables, current.Name) {
			return ctx.Err()
		} else if waiting = append(waiting, values...); len(waiting) < rows*len(values) {
			return nil
		}
		return flush()
	})
	if err != nil {
		return err
	}
	return flush()
}

func insertInto(t backup.Table, rows int) string {
	columns, places, tuples := make([]string, len(t.Columns)), make([]string, len(t.Columns)), make([]string, rows)
	for row := range tuples {
		for i, column := range t.Columns {
			columns[i], places[i] = quote(column), fmt.Sprintf("$%d", row*len(columns)+i+1)
		}
		tuples[row] = "(" + strings.Join(places, ", ") + ")"
	}
	return fmt.Sprintf("INSERT INTO %s (%s) VALUES %s", quote(t.Name), strings.Join(columns, ", "), strings.Join(tuples, ", "))
}
