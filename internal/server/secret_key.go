package server

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/work/secret"
)

// A keyFile is the secret.KeyFile at a path.
type keyFile string

func (o Options) keyFile() keyFile { return keyFile(cmp.Or(o.SecretKey, o.stored(secretKeyFile))) }

func (k keyFile) Path() string { return string(k) }

// Read takes only a plain file, since the writer waits for it and a pipe might never answer.
func (k keyFile) Read() ([]byte, error) {
	if info, err := os.Stat(k.Path()); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, errors.New("it is not a plain file")
	}
	f, err := os.Open(k.Path())
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, 1<<10))
}

// Create links a whole file into place, which unlike renaming it can replace nothing.
func (k keyFile) Create(text []byte) error {
	dir, err := os.Open(filepath.Dir(k.Path()))
	if err != nil {
		return err
	}
	defer dir.Close()
	f, err := os.CreateTemp(dir.Name(), ".secret-key-") // with mode 0600
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(f.Name()) }()
	_, err = f.Write(text)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Link(f.Name(), k.Path()); err != nil {
		return err
	}
	return dir.Sync()
}

func (t *term) logKeyTrouble() {
	_ = t.writer.View(func(state *control.State) error { // a database that has failed is logged by the writer
		if trouble := secret.KeyTrouble(state); trouble != nil {
			t.opts.Log.Error("work that takes secrets cannot start", "cause", trouble.Cause, "remedy", trouble.Remedy)
		}
		return nil
	})
}
