package docs

import (
	"errors"
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/ostler-fleet/ostler/test/rig"
)

// A fixture has what a page takes for granted: files, and scripts to run before some of its commands.
type fixture struct {
	t      *testing.T
	name   string
	files  []txtar.File
	before []txtar.File // named by how the command begins
}

func readFixture(t *testing.T, p *page) *fixture {
	f := &fixture{t: t, name: filepath.Join("testdata", strings.TrimSuffix(p.name, ".md")+".txtar")}
	archive, err := txtar.ParseFile(f.name)
	if errors.Is(err, fs.ErrNotExist) {
		return f
	}
	must(t, err)
	for _, file := range archive.Files {
		if command, isScript := strings.CutPrefix(file.Name, "before "); isScript {
			f.before = append(f.before, txtar.File{Name: command, Data: file.Data})
		} else {
			f.files = append(f.files, file)
		}
	}
	return f
}

// prepare returns the commands that must come before a command or a file, once.
func (f *fixture) prepare(text string) []command {
	i := slices.IndexFunc(f.before, func(script txtar.File) bool { return strings.HasPrefix(text, script.Name) })
	if i < 0 {
		return nil
	}
	commands, err := readScript(piece{string(f.before[i].Data), f.name + ", before " + strings.ReplaceAll(f.before[i].Name, ":", "") + ":1"})
	must(f.t, err)
	f.before = slices.Delete(f.before, i, i+1)
	return commands
}

// finish fails a script that nothing called for, since what it checks has gone unchecked.
func (f *fixture) finish() {
	for _, script := range f.before {
		f.t.Errorf("%s: nothing on the page begins with %q", f.name, script.Name)
	}
}

func require(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		_, err := exec.LookPath(program)
		rig.Require(t, err == nil, program)
	}
}
