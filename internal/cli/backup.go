package cli

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/backup"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A backupFile is what backup and restore print.
type backupFile struct {
	File    string    `json:"file"`
	Site    string    `json:"site"`
	Epoch   string    `json:"epoch"`
	Commit  int64     `json:"commit"`
	TakenAt time.Time `json:"taken_at"`
	Bytes   int64     `json:"bytes,omitempty"`
	Home    string    `json:"home,omitempty"`
}

func presentBackup(file string, h backup.Header) backupFile {
	return backupFile{File: file, Site: h.Site, Epoch: h.Epoch, Commit: h.Commit, TakenAt: h.Taken}
}

func (a *app) backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save a consistent copy of a running site",
		Long: `Save a consistent copy of a running site: its records, settings and CA. The file
holds the CA's key and every job's environment, so only you may read it.

The folders images, archives and files in the server's home are not in it. Nor
is the key to its secrets, secret.key: keep a copy of that, apart from the backups.`,
		Example: "  ostler backup /srv/backups/ostler-$(date +%F).backup",
		Args:    takes(1, 1),
	}
	cmd.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) error {
		if args[0] == "-" {
			return usagef(cmd, "a backup is checked before it is kept, so it needs a file")
		}
		header, size, err := backup.Save(args[0], func(w io.Writer) error { return c.Backup(ctx, w) })
		if err != nil {
			return err
		}
		if secrets, _ := c.Secrets(ctx); len(secrets) > 0 { // the backup is good without this advice
			a.notef("Its secrets are encrypted, and the server's secret key is not in it. Keep a copy of the key, apart from the backups.")
		}
		saved := presentBackup(args[0], header)
		saved.Bytes = size
		return a.print(saved, func(w io.Writer) {
			fmt.Fprintf(w, "saved site %s in %s (%s)\n", fleet.ShortID(saved.Site), line(saved.File), fleet.Bytes(size))
		})
	})
	return cmd
}
