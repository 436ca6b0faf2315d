package upgrade

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/test/rig"
)

var (
	fixture = flag.String("fixture", "", "make the fixture of this name in testdata")
	program = flag.String("program", "ostler", "the release that makes it")
)

func TestMakeFixture(t *testing.T) {
	if *fixture == "" {
		t.Skip("it writes to testdata, and needs -fixture NAME")
	}
	s := rig.New(t)
	s.DB, s.Program = "", *program
	m := manifest{Made: time.Now().UTC().Truncate(time.Second), Replies: make(map[string]json.RawMessage)}
	paths := live(t, s, &m)
	m.Token = s.Profile().Token
	anonymise(t, s)

	// What is kept is the database before this start, so a later release's first start is compared with this one.
	data, err := os.ReadFile(s.Path("home/ostler.db"))
	check(t, err)
	server := s.Server("")
	for _, path := range paths {
		if reply, ok := get(t, s, m.Token, path); ok {
			m.Replies[path] = reply
		} else {
			t.Errorf("GET %s: %s", path, reply)
		}
	}
	server.Stop()
	key, err := os.ReadFile(s.Path("home/secret.key"))
	check(t, err)
	m.SecretKey = string(key)
	text, err := json.MarshalIndent(m, "", " ")
	check(t, err)
	for _, own := range []string{os.TempDir() + "/", "/sys/", s.Listen[:len(s.Listen)-1]} {
		if i := bytes.Index(append(text, data...), []byte(own)); i >= 0 {
			t.Fatalf("the fixture has %q", append(text, data...)[max(i-80, 0):i+80])
		}
	}

	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	_, err = zip.Write(data)
	dir := filepath.Join("testdata", *fixture)
	check(t, err, zip.Close(), os.MkdirAll(dir, 0o755))
	check(t, os.WriteFile(filepath.Join(dir, databaseFile), packed.Bytes(), 0o644), os.WriteFile(filepath.Join(dir, manifestFile), append(text, '\n'), 0o644))
}

// anonymise takes this machine's paths and names out of a stopped site.
func anonymise(t *testing.T, s *rig.Site) {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	check(t, err)
	host, _, _ := strings.Cut(s.Listen, ":")
	own := regexp.MustCompile(`"(hostname|run_as|no_cgroups)":"[^"]+"`)
	clean := func(text string) string {
		text = strings.NewReplacer(filepath.Dir(s.Dir), "/srv", strings.TrimSpace(string(boot)), "boot", host, "127.0.0.1").Replace(text)
		return own.ReplaceAllString(text, `"$1":"some"`)
	}
	for table, values := range s.Tables() {
		if len(values) == 0 {
			t.Logf("the table %s is empty", table)
		}
		for _, value := range values {
			if clean(string(value)) == string(value) {
				continue
			}
			for _, column := range s.Columns(table) {
				s.Exec(fmt.Sprintf(`UPDATE %s SET %s = CASE typeof(%[2]s) WHEN 'blob' THEN CAST($1 AS BLOB) ELSE $1 END WHERE CAST(%[2]s AS TEXT) = $2`, table, column), clean(string(value)), string(value))
			}
		}
	}
	s.Exec(`VACUUM`)
}
