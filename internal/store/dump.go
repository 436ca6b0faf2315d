package store

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/internal/backup"
)

// Dump writes one snapshot of every table as a backup. It fills in what the
// header says of the database. Tables are found from the schema, so none is forgotten.
func (db *DB) Dump(ctx context.Context, out io.Writer, header backup.Header) error {
	return db.Read(ctx, func(r Reader) error {
		head, err := ReadHead(r)
		if err != nil {
			return err
		}
		header.Site, header.Epoch, header.Commit = head.Stamp.Site, head.Stamp.Epoch, head.Stamp.Commit
		if header.Schema, err = formatOf(r); err != nil {
			return err
		}
		w, err := backup.NewWriter(out, header)
		if err != nil {
			return err
		}
		if err := db.contents(r)(w.Table, w.Row); err != nil {
			return err
		}
		return w.Close()
	})
}

// formatOf returns the last migration that a database has had.
func formatOf(r Reader) (int64, error) {
	format, _, err := First(r, Column[int64], `SELECT COALESCE(MAX(version_id), 0) FROM `+versionTable)
	return format, err
}

// contents calls table at the start of each of a site's tables, and row for each of its rows.
type contents func(table func(backup.Table) error, row func([]any) error) error

func (db *DB) contents(r Reader) contents {
	return func(table func(backup.Table) error, row func([]any) error) error {
		names, err := db.tables(r)
		if err != nil {
			return err
		}
		for _, name := range names {
			if err := dumpTable(r, name, table, row); err != nil {
				return fmt.Errorf("copy table %s: %w", name, err)
			}
		}
		return nil
	}
}

// tables returns the site's tables, each after those that it refers to.
func (db *DB) tables(r Reader) (ordered []string, err error) {
	names, err := Select(r, Column[string], db.dialect.tables)
	if err != nil {
		return nil, err
	}
	references, err := Select(r, func(ref *[2]string) []any { return []any{&ref[0], &ref[1]} }, db.dialect.references)
	seen := map[string]bool{versionTable: true}
	var visit func(string)
	visit = func(name string) {
		if seen[name] {
			return
		}
		seen[name] = true
		for _, ref := range references {
			if ref[0] == name {
				visit(ref[1])
			}
		}
		ordered = append(ordered, name)
	}
	slices.Sort(names)
	for _, name := range names {
		visit(name)
	}
	return ordered, err
}

func dumpTable(r Reader, name string, table func(backup.Table) error, row func([]any) error) error {
	rows, err := r.query(`SELECT * FROM `+quote(name), nil)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return err
	}
	if err := table(backup.Table{Name: name, Columns: columns}); err != nil {
		return err
	}
	values, places := make([]any, len(columns)), make([]any, len(columns))
	for i := range values {
		places[i] = &values[i]
	}
	for rows.Next() {
		if err := rows.Scan(places...); err != nil {
			return err
		}
		if err := row(values); err != nil {
			return err
		}
	}
	return rows.Err()
}

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
