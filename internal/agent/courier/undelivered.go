package courier

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/ostler-fleet/ostler/internal/agent/keeper"
)

// keepUndelivered sets aside what was packed of a run's files, so that it outlasts the run's acknowledgement.
func (c *Courier) keepUndelivered(run string) {
	err := os.MkdirAll(c.undelivered, 0o700)
	if err == nil {
		err = os.Link(filepath.Join(c.Outputs, run), filepath.Join(c.undelivered, run))
	}
	if err != nil && !os.IsExist(err) {
		c.log.Warn("a run's files could not be set aside", "run", run, "error", err)
	}
}

// Undelivered returns what writes the files of a run that were set aside, or nil if there are none.
func (c *Courier) Undelivered(run string) func(context.Context, io.Writer) error {
	path := filepath.Join(c.undelivered, run)
	if _, err := os.Stat(path); err != nil || !keeper.ValidRun(run) {
		return nil
	}
	return func(_ context.Context, to io.Writer) error {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = io.Copy(to, file)
		return err
	}
}

// expireUndelivered removes the files that were packed before a time.
func (c *Courier) expireUndelivered(before time.Time) {
	entries, _ := os.ReadDir(c.undelivered)
	for _, e := range entries {
		info, err := e.Info()
		if err == nil && info.ModTime().Before(before) {
			_ = os.Remove(filepath.Join(c.undelivered, e.Name())) // The next turn tries again.
		}
	}
}
