package server_test

import (
	"database/sql"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/internal/archive"
	"github.com/ostler-fleet/ostler/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// storeLog stores, as if a day ago, an archive whose failure log holds text. It returns its checksum.
func storeLog(t *testing.T, s *rig.Site, text string) string {
	dir, then := t.TempDir(), time.Now().AddDate(0, 0, -1)
	unwritten := os.WriteFile(dir+"/ansible_failures.yaml", []byte(text), 0o600)
	data, _, unpacked := archive.Pack(dir, uint32(os.Geteuid()), archive.MaxSize)
	sum, unstored := archive.NewFolder(s.Path("home/archives")).Put(data)
	if err := errors.Join(unwritten, unpacked, unstored, os.Chtimes(s.Path("home/archives/"+sum), then, then)); err != nil {
		t.Fatal(err)
	}
	return sum
}

func TestArchivesAreKeptForTheirOwnerToFetch(t *testing.T) {
	s := rig.New(t)
	server := s.Server("")
	s.Agent("n1", 1)
	owner, other := s.With("OSTLER_TOKEN="+s.Token("user", "owner")), s.With("OSTLER_TOKEN="+s.Token("user", "other"))
	id := owner.Submit("true", "--array", "3")
	runs := s.Ended(id).Runs
	if _, err := s.Client().Archive(t.Context(), runs[0].ID); err == nil || !strings.Contains(err.Error(), "has no archive") {
		t.Errorf("of a run that left nothing: %v", err)
	}

	// Two of the runs become steps that left archives.
	server.Stop()
	db, err := sql.Open("sqlite", s.Path("home/ostler.db"))
	if err != nil {
		t.Fatal(err)
	}
	var sum string
	for task, step := range []string{"playbook", "command"} {
		sum = storeLog(t, s, "from the "+step)
		_, unset := db.Exec(`UPDATE runs SET step = $1, archive = $2 WHERE task = $3`, step, sum, task)
		err = errors.Join(err, unset)
	}
	if err := errors.Join(err, db.Close()); err != nil {
		t.Fatal(err)
	}
	unnamed := storeLog(t, s, "nobody's")
	s.Server("")
	rig.Eventually(t, "the archive that no run names is removed", func() bool {
		_, err := os.Stat(s.Path("home/archives/" + unnamed))
		return err != nil
	})

	other.Refused("owner", "job", "fetch", id, "--to", "theirs")
	owner.Refused("--to", "job", "fetch", id)
	owner.OK("job", "fetch", id, "--to", "new/out")
	got := slices.Concat(s.Lines("new/out/ansible_failures.yaml"), s.Lines("new/out/ansible_failures.yaml.playbook"))
	if !slices.Equal(got, []string{"from the command", "from the playbook"}) {
		t.Errorf("fetched %q", got)
	}

	s.Write("home/archives/"+sum, "damaged")
	if s.Refused("missing or damaged", "job", "fetch", id, "--to", "rest"); !slices.Equal(s.Lines("rest/ansible_failures.yaml"), []string{"from the playbook"}) {
		t.Error("a damaged archive withheld the other")
	}
}
