package agent

import (
	"crypto/x509"
	"errors"
	"os"
	"path/filepath"
	"syscall"

	"github.com/ostler-fleet/ostler/internal/agent/keeper"
)

// An Inspection is what an agent's folder tells of it.
type Inspection struct {
	Name        string
	Certificate *x509.Certificate // nil until it has joined
	CA          string            // its fingerprint
	Servers     []string
	Libvirt     string
	KeyFile     string
	Running     bool
	Keeper      *keeper.Sighting // the newest that is alive, if any is
}

// Inspect reads an agent's folder, and neither changes it nor disturbs its agent.
func Inspect(dir string) (Inspection, error) {
	path := filepath.Join(dir, identityFile)
	if file, err := os.Open(path); err == nil {
		file.Close()
	} else if errors.Is(err, os.ErrPermission) {
		return Inspection{}, err
	}
	id, err := readIdentity(path)
	if err != nil {
		return Inspection{}, err
	}
	found := Inspection{Name: id.Name, Certificate: id.pair.Leaf, CA: id.CA, Servers: id.ways(), Libvirt: id.Libvirt, KeyFile: path}
	if lock, err := os.Open(filepath.Join(dir, lockFile)); err == nil {
		// An agent that starts meanwhile waits for the lock far longer than this holds it.
		found.Running = errors.Is(syscall.Flock(int(lock.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
		lock.Close()
	}
	keepers := filepath.Join(dir, "work", "keepers")
	entries, _ := os.ReadDir(keepers) // a cluster's agent has none
	for _, e := range entries {
		if s, alive := keeper.Folder(filepath.Join(keepers, e.Name())).Sight(); alive && (found.Keeper == nil || s.Started > found.Keeper.Started) {
			found.Keeper = &s
		}
	}
	return found, nil
}
