package store

import (
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"
	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // the driver "sqlite"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A dialect is all that differs between the two databases.
type dialect struct {
	name             string // for messages, so without a password
	driver, source   string
	goose            goose.Dialect
	begin, beginLoad string
	session          string // prepares the writer's connection
	await            string // waits for any commit that has moved the site's head
	snapshot         sql.IsolationLevel
	// tables lists the names of the tables, and references each one that has a foreign key with the one that it is to.
	tables, references string
}

func dialectOf(location string) (dialect, error) {
	if err := checkLocation(location); err != nil {
		return dialect{}, err
	}
	scheme, _, isURL := strings.Cut(location, "://")
	switch {
	case !isURL, scheme == "sqlite":
		return sqlite(FileOf(location))
	case scheme == "postgres" || scheme == "postgresql":
		return dialect{
			name:   "the PostgreSQL database",
			driver: "pgx", source: location,
			goose:     goose.DialectPostgres,
			begin:     "BEGIN",
			beginLoad: "BEGIN ISOLATION LEVEL REPEATABLE READ",
			await:     `SELECT term FROM site FOR UPDATE`,
			snapshot:  sql.LevelRepeatableRead,
			tables:    `SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema()`,
			references: `SELECT child.relname::text, parent.relname::text FROM pg_constraint
				JOIN pg_class child ON child.oid = conrelid JOIN pg_class parent ON parent.oid = confrelid
				WHERE connamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema()) AND parent.relnamespace = connamespace`,
		}, nil
	}
	return dialect{}, fleet.Refuse(fleet.Invalid, "unknown kind of database %q", scheme).Try("give a SQLite file's path, or a postgres:// URL")
}

// FileOf returns the path of the database at a location, or "" if it is not a file.
func FileOf(location string) string {
	scheme, rest, isURL := strings.Cut(location, "://")
	switch {
	case !isURL:
		return strings.TrimPrefix(location, "sqlite:")
	case scheme == "sqlite":
		return rest
	}
	return ""
}

func sqlite(path string) (dialect, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return dialect{}, err
	}
	// The file holds the CA's key, and SQLite would let everyone read it. An
	// existing file is left unopened: closing it would drop this process's locks.
	if f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		if err := f.Close(); err != nil {
			return dialect{}, fmt.Errorf("create the database: %w", err)
		}
	}
	pragmas := url.Values{"_pragma": {"busy_timeout(10000)", "journal_mode(WAL)", "synchronous(FULL)", "foreign_keys(ON)"}}
	source := url.URL{Scheme: "file", Path: path, RawQuery: pragmas.Encode()}
	return dialect{
		name:   path,
		driver: "sqlite", source: source.String(),
		goose:      goose.DialectSQLite3,
		begin:      "BEGIN IMMEDIATE",
		beginLoad:  "BEGIN IMMEDIATE",
		session:    `PRAGMA cache_size = -65536`, // ids are random, so a commit's index pages are all over the file
		await:      `SELECT term FROM site`,
		tables:     `SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite_%'`,
		references: `SELECT t.name, k."table" FROM sqlite_schema t, pragma_foreign_key_list(t.name) k WHERE t.type = 'table'`,
	}, nil
}
