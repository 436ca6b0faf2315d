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
		if header.Schema, _, err = First(r, Column[int64], `SELECT MAX(version_id) FROM `+versionTable); err != nil {
			return err
		}
		tables, err := db.tables(r)
		if err != nil {
			return err
		}
		w, err := backup.NewWriter(out, header)
		if err != nil {
			return err
		}
		for _, table := range tables {
			if err := dumpTable(r, w, table); err != nil {
				return fmt.Errorf("copy table %s: %w", table, err)
			}
		}
		return w.Close()
	})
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

func dumpTable(r Reader, w *backup.Writer, name string) error {
	rows, err := r.query(`SELECT * FROM `+quote(name), nil)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return err
	}
	if err := w.Table(backup.Table{Name: name, Columns: columns}); err != nil {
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
		if err := w.Row(values); err != nil {
			return err
		}
	}
	return rows.Err()
}

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
