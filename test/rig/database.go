package rig

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"

	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
)

// OnPostgres reports whether OSTLER_TEST_DATABASE gives each site a schema on the server that OSTLER_TEST_POSTGRES names.
func OnPostgres() bool {
	switch kind := os.Getenv("OSTLER_TEST_DATABASE"); kind {
	case "", "sqlite":
		return false
	case "postgres":
		return true
	default:
		panic(fmt.Sprintf("OSTLER_TEST_DATABASE is %q, and must be sqlite or postgres", kind))
	}
}

// SQL opens the site's database behind its server's back. The caller closes it.
func (s *Site) SQL() *sql.DB {
	s.t.Helper()
	driver := "sqlite"
	if store.IsPostgres(s.DB) {
		driver = "pgx"
	}
	db, err := sql.Open(driver, cmp.Or(s.DB, s.Path("home/ostler.db")))
	if err != nil {
		s.t.Fatal(err)
	}
	return db
}

// Exec runs a statement on the site's database, and returns how many rows it changed.
func (s *Site) Exec(text string, args ...any) int64 {
	s.t.Helper()
	db := s.SQL()
	defer db.Close()
	result, err := db.Exec(text, args...)
	if err != nil {
		s.t.Fatal(err)
	}
	changed, _ := result.RowsAffected() // both drivers can tell
	return changed
}

// LoseDatabase empties a site's schema in PostgreSQL. A SQLite file goes with the home.
func (s *Site) LoseDatabase() {
	s.t.Helper()
	if store.IsPostgres(s.DB) {
		s.Exec(`DO $$ DECLARE name text := current_schema(); BEGIN EXECUTE format('DROP SCHEMA %I CASCADE; CREATE SCHEMA %1$I', name); END $$`)
	}
}

// eachTable runs a statement of PL/pgSQL for each table, as t, with parents before their children.
func (s *Site) eachTable(statement string) {
	s.t.Helper()
	s.Exec(`DO $$ DECLARE t name; BEGIN
		FOR t IN SELECT relname FROM pg_class WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace ORDER BY oid LOOP ` + statement + `; END LOOP;
	END $$`)
}

// SaveDatabase copies a site's tables in PostgreSQL, as the database's own tools would, and returns what puts
// them back. A SQLite file is copied with the home.
func (s *Site) SaveDatabase() (putBack func()) {
	s.t.Helper()
	if !store.IsPostgres(s.DB) {
		return func() {}
	}
	spare, _ := url.Parse(storetest.Postgres(s.t)) // it has just been written
	schema := spare.Query().Get("search_path")
	s.eachTable(`EXECUTE format('CREATE TABLE ` + schema + `.%I AS TABLE %1$I', t)`)
	return func() {
		s.eachTable(`EXECUTE format('TRUNCATE %I CASCADE', t)`)
		s.eachTable(`EXECUTE format('INSERT INTO %I TABLE ` + schema + `.%1$I', t)`)
	}
}

// Tables returns every value in the site's database, in no order, by table.
func (s *Site) Tables() map[string][][]byte {
	s.t.Helper()
	db := s.SQL()
	defer db.Close()
	list := `SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite_%'`
	if store.IsPostgres(s.DB) {
		list = `SELECT tablename FROM pg_tables WHERE schemaname = current_schema()`
	}
	tables := make(map[string][][]byte)
	for _, name := range s.values(db, list) {
		tables[string(name)] = s.values(db, `SELECT * FROM `+string(name))
	}
	return tables
}

// Columns returns the names of a SQLite table's columns.
func (s *Site) Columns(table string) [][]byte {
	s.t.Helper()
	db := s.SQL()
	defer db.Close()
	return s.values(db, `SELECT name FROM pragma_table_info('`+table+`')`)
}

func (s *Site) values(db *sql.DB, query string) (all [][]byte) {
	s.t.Helper()
	rows, err := db.Query(query)
	if err != nil {
		s.t.Fatal(err)
	}
	defer rows.Close()
	columns, err := rows.Columns()
	for err == nil && rows.Next() {
		row, places := make([][]byte, len(columns)), make([]any, len(columns))
		for i := range row {
			places[i] = &row[i]
		}
		err = rows.Scan(places...)
		all = append(all, row...)
	}
	if err := errors.Join(err, rows.Err()); err != nil {
		s.t.Fatal(err)
	}
	return all
}
