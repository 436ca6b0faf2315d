package cli

import (
	"github.com/ostler-fleet/ostler/internal/disk"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// stdinName is how messages name the file "-".
const stdinName = "standard input"

// readFile reads a file that the user named, or standard input for "-". It
// returns the name to use in messages.
func (a *app) readFile(path string, limit fleet.Bytes) (name string, data []byte, err error) {
	if path == "-" {
		data, err = disk.Read(stdinName, a.stdin, limit)
		return stdinName, data, err
	}
	data, err = disk.ReadFile(path, limit)
	return path, data, err
}
