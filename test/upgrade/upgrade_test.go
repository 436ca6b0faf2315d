// Package upgrade opens the sites that releases have left, on both databases.
//
// Each folder in testdata has a SQLite database, and what its own release's API said of it. A released one is never made again.
package upgrade

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
	"github.com/ostler-fleet/ostler/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// A manifest goes with a fixture's database.
type manifest struct {
	Made      time.Time                  `json:"made"`
	Token     string                     `json:"token"` // an admin's
	SecretKey string                     `json:"secret_key"`
	Queued    string                     `json:"queued"` // a job that prints "kept" once a node named late joins
	Replies   map[string]json.RawMessage `json:"replies"`
}

const databaseFile, manifestFile = "ostler.db.gz", "manifest.json"

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// unpack returns a site on SQLite whose home has a fixture.
func unpack(t *testing.T, dir string) (s *rig.Site, m manifest) {
	text, err := os.ReadFile(filepath.Join(dir, manifestFile))
	check(t, err, json.Unmarshal(text, &m))
	file, err := os.Open(filepath.Join(dir, databaseFile))
	check(t, err)
	defer file.Close()
	zip, err := gzip.NewReader(file)
	check(t, err)
	data, err := io.ReadAll(zip)
	s = rig.New(t)
	s.DB = ""
	check(t, err, os.Mkdir(s.Path("home"), 0o700), os.WriteFile(s.Path("home/ostler.db"), data, 0o600))
	check(t, os.WriteFile(s.Path("home/secret.key"), []byte(m.SecretKey), 0o600))
	return s, m
}

func get(t *testing.T, s *rig.Site, token, path string) (reply json.RawMessage, ok bool) {
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.Profile().URL+api.Prefix+path, nil)
	check(t, err)
	req.Header.Set("Authorization", "Bearer "+token)
	resp, err := http.DefaultClient.Do(req)
	check(t, err)
	defer resp.Body.Close()
	reply, err = io.ReadAll(resp.Body)
	check(t, err)
	return reply, resp.StatusCode == http.StatusOK
}

// unstored are the fields that tell of the server that answers, or of the time, or that are its own prose.
var unstored = []string{"silent_since", "evidence", "suspicion", "waiting", "next", "last_error", "oldest_wait_seconds"}

// lost lists what an earlier reply had that a later one does not. Objects may gain fields, and lists may grow at their ends.
func lost(at string, was, now any) (all []string) {
	switch was := was.(type) {
	case map[string]any:
		now, _ := now.(map[string]any)
		for name, value := range was {
			if !slices.Contains(unstored, name) {
				all = append(all, lost(at+"."+name, value, now[name])...)
			}
		}
	case []any:
		now, _ := now.([]any)
		if len(now) < len(was) {
			return []string{fmt.Sprintf("%s has %d entries, and had %d", at, len(now), len(was))}
		}
		for i := range was {
			all = append(all, lost(fmt.Sprintf("%s[%d]", at, i), was[i], now[i])...)
		}
	default:
		if !reflect.DeepEqual(was, now) {
			return []string{fmt.Sprintf("%s is %v, and was %v", at, now, was)}
		}
	}
	return all
}

func TestEveryReleasesDatabaseOpensWhole(t *testing.T) {
	fixtures, _ := filepath.Glob("testdata/*")
	if len(fixtures) == 0 {
		t.Fatalf("the fixtures are %q", fixtures)
	}
	for _, dir := range fixtures {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			storetest.Each(t, func(t *testing.T, location string) {
				t.Parallel()
				s, m := unpack(t, dir)
				// A move keeps the format, so it is the server that migrates PostgreSQL too.
				if store.IsPostgres(location) {
					s.OK("db", "move", location)
					s.DB = location
				}
				s.Server("")
				for path, text := range m.Replies {
					var was, now any
					reply, _ := get(t, s, m.Token, path)
					check(t, json.Unmarshal(text, &was), json.Unmarshal(reply, &now))
					for _, loss := range lost(path, was, now) {
						t.Error(loss)
					}
				}
				if time.Now().Before(m.Made) {
					t.Log("by this machine's clock the site's CA is not yet valid, so no node can join")
					return
				}
				s.Agent("late", 1)
				if j := s.Ended(m.Queued); j.State != api.Succeeded || s.OK("job", "logs", m.Queued) != "kept" {
					t.Errorf("the job that was queued: %+v", j)
				}
			})
		})
	}
}

// beforeLastMigration returns a site at format 17, so that every release has something to migrate in it.
func beforeLastMigration(t *testing.T) *rig.Site {
	s, _ := unpack(t, "testdata/format-18")
	s.Exec(`ALTER TABLE runs DROP COLUMN behind`)
	s.Exec(`ALTER TABLE jobs DROP COLUMN ahead`)
	s.Exec(`ALTER TABLE jobs DROP COLUMN recalled`)
	s.Exec(`DELETE FROM migrations WHERE version_id = 18`)
	return s
}

func TestSQLiteIsCopiedBeforeItIsMigrated(t *testing.T) {
	t.Parallel()
	s := beforeLastMigration(t)
	was := s.Tables()
	for _, format := range []string{"1", "2", "3"} {
		s.Write("home/ostler.db.format-"+format, "")
	}

	// Neither a copy that cannot be made nor a migration that fails changes anything.
	check(t, os.MkdirAll(s.Path("home/ostler.db.format-17/in-the-way"), 0o700))
	s.Refused("was not migrated", "server", "--listen", s.Listen)
	check(t, os.RemoveAll(s.Path("home/ostler.db.format-17")))
	s.Exec(`ALTER TABLE jobs ADD COLUMN recalled TEXT`)
	s.Refused("cannot migrate", "server", "--listen", s.Listen)
	s.Exec(`ALTER TABLE jobs DROP COLUMN recalled`)
	if !reflect.DeepEqual(s.Tables(), was) {
		t.Fatal("the database was changed")
	}

	kept := s.Path("home/ostler.db.format-17")
	if log := s.Server("").Stop().Stderr; !strings.Contains(log, kept) {
		t.Errorf("the log does not name the copy: %s", log)
	}
	if log := s.Server("").Stop().Stderr; strings.Contains(log, kept) {
		t.Errorf("with nothing to migrate: %s", log)
	}
	copies, _ := fs.Glob(os.DirFS(s.Path("home")), "ostler.db.format-*")
	if info, err := os.Stat(kept); err != nil || info.Mode().Perm() != 0o600 || strings.Join(copies, " ") != "ostler.db.format-17 ostler.db.format-2 ostler.db.format-3" {
		t.Errorf("the copies are %q, and the last is %v, %v", copies, info, err)
	}
	if s.DB = kept; !reflect.DeepEqual(s.Tables(), was) {
		t.Error("the copy is not the database as it was")
	}
}

func TestAServerRefusesANewerDatabase(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, location string) {
		s := rig.New(t)
		s.DB = location
		s.Server("").Stop()
		s.Exec(`INSERT INTO migrations (version_id, is_applied) VALUES (9999, true)`)
		was := s.Tables()
		if s.Refused("has format 9999", "server", "--listen", s.Listen); !reflect.DeepEqual(s.Tables(), was) {
			t.Error("the database was changed")
		}
	})
}
