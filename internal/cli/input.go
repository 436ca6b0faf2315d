package cli

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// stdinName is how messages name the file "-".
const stdinName = "standard input"

// readFile reads a file that the user named, or standard input for "-". It
// returns the name to use in messages, and refuses more than limit bytes
// without reading them all.
func (a *app) readFile(path string, limit fleet.Bytes) (name string, data []byte, err error) {
	name, r := stdinName, a.stdin
	if path != "-" {
		f, err := os.Open(path)
		if err != nil {
			return "", nil, unreadable(path, err)
		}
		defer f.Close()
		name, r = path, f
	}
	data, err = io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if err != nil {
		return "", nil, unreadable(name, err)
	}
	if len(data) > int(limit) {
		return "", nil, fleet.Refuse(fleet.Invalid, "%s is larger than the limit of %s", name, limit).Try("check that it is the right file, or split it")
	}
	return name, data, nil
}

func unreadable(name string, err error) error {
	if pathErr := (*fs.PathError)(nil); errors.As(err, &pathErr) {
		err = pathErr.Err
	}
	return fleet.Refuse(fleet.Invalid, "cannot read %s: %s", name, err).Try("name a file that you may read, or - for standard input")
}
