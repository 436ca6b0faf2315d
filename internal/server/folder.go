package server

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

// What a site keeps beside its database: in the shared folder, or else in the home.
const (
	archivesFolder = "archives"
	imagesFolder   = "images"
	filesFolder    = "files"
	secretKeyFile  = "secret.key"
	// folderIDFile shows whether two servers have the same folder, whatever their paths to it.
	folderIDFile = "folder-id"
	// ownerFile names the site whose folder it is. Another would remove all that its own database does not name.
	ownerFile = "site-id"
)

func (o Options) stored(name string) string { return filepath.Join(cmp.Or(o.Shared, o.Home), name) }

// openShared returns the id of the shared folder, or "" if there is none.
func (o Options) openShared() (id string, err error) {
	if o.Shared == "" {
		return "", nil
	}
	names := []string{archivesFolder, imagesFolder, filesFolder}
	if o.SecretKey == "" {
		names = append(names, secretKeyFile)
	}
	for _, name := range names {
		own := filepath.Join(o.Home, name)
		_, here := os.Stat(own)
		if _, there := os.Stat(o.stored(name)); here == nil && errors.Is(there, fs.ErrNotExist) {
			return "", fleet.Refuse(fleet.Conflict, "the home has %s, and the shared folder has not", name).Try("move it there: mv %s", fleet.ShellWords(own, o.stored(name)))
		}
	}
	return o.mark(folderIDFile, store.NewID())
}

// claimShared refuses a shared folder that is another site's.
func (o Options) claimShared(site string) error {
	if o.Shared == "" {
		return nil
	}
	owner, err := o.mark(ownerFile, site)
	if err == nil && owner != site {
		return fleet.Refuse(fleet.Conflict, "the shared folder %s belongs to another site than this database's", o.Shared).
			Try("give that site's database in --db or OSTLER_DB, or this site a folder of its own")
	}
	return err
}

// mark returns what a file in the shared folder says. If no server has written it yet, it writes the given text there.
func (o Options) mark(name, first string) (string, error) {
	marker := keyFile(o.stored(name))
	text, err := marker.Read()
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(o.Shared, 0o700); err == nil {
			err = marker.Create([]byte(first))
		}
		if err == nil || errors.Is(err, fs.ErrExist) { // another server was first
			text, err = marker.Read()
		}
	}
	if err != nil {
		return "", fleet.Refuse(fleet.Invalid, "cannot use the shared folder: %s", err).Try("give --shared a folder that every server's user may write")
	}
	return string(text), nil
}
