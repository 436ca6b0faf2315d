// Package storetest gives tests empty databases of both kinds.
package storetest

import (
	"context"
	"database/sql"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/ostler-fleet/ostler/internal/store"
)

// Each runs test once for each kind of database, with the location of an empty one.
func Each(t *testing.T, test func(t *testing.T, location string)) {
	t.Run("sqlite", func(t *testing.T) { test(t, SQLite(t)) })
	t.Run("postgres", func(t *testing.T) { test(t, Postgres(t)) })
}

// SQLite returns the location of an empty SQLite database.
func SQLite(t testing.TB) string { return filepath.Join(t.TempDir(), "ostler.db") }

// Migrated returns the location of a SQLite database that has its tables, for tests that make hundreds and need no real fsync.
func Migrated(t testing.TB) string {
	t.Helper()
	path := filepath.Join(TempDir(t), "ostler.db")
	data, err := template()
	if err == nil {
		err = os.WriteFile(path, data, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

var template = sync.OnceValues(func() ([]byte, error) {
	dir, err := os.MkdirTemp("", "ostler-test-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "ostler.db")
	db, err := store.Open(context.Background(), path)
	if err != nil {
		return nil, err
	} else if err := db.Close(); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
})

// TempDir is t.TempDir in memory, if it can be, where an fsync costs nothing.
func TempDir(t testing.TB) string {
	dir, err := os.MkdirTemp("/dev/shm", "ostler-test-")
	if err != nil {
		return t.TempDir()
	}
	t.Cleanup(func() {
		if err := os.RemoveAll(dir); err != nil {
			t.Error(err)
		}
	})
	return dir
}

// Postgres makes a schema that lasts as long as the test, on the server that OSTLER_TEST_POSTGRES names.
func Postgres(t testing.TB) string {
	server := os.Getenv("OSTLER_TEST_POSTGRES")
	if server == "" {
		const why = "OSTLER_TEST_POSTGRES is not set to the URL of a PostgreSQL database"
		if os.Getenv("OSTLER_REQUIRE_ALL") != "" {
			t.Fatal(why)
		}
		t.Skip(why)
	}
	location, err := url.Parse(server)
	if err != nil {
		t.Fatal(err)
	}
	db, err := sql.Open("pgx", server)
	if err != nil {
		t.Fatal(err)
	}
	db.SetMaxIdleConns(0) // a server has few to give
	schema := "test_" + store.NewID()
	if _, err := db.Exec("CREATE SCHEMA " + schema); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		defer db.Close()
		if _, err := db.Exec("DROP SCHEMA " + schema + " CASCADE"); err != nil {
			t.Error(err)
		}
	})
	query := location.Query()
	query.Set("search_path", schema)
	location.RawQuery = query.Encode()
	return location.String()
}

// Open opens a database until the test ends.
func Open(t testing.TB, location string) *store.DB {
	t.Helper()
	db, err := store.Open(t.Context(), location)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}
