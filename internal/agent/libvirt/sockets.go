package libvirt

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"libvirt.org/go/libvirtxml"

	"github.com/ostler-fleet/ostler/internal/agent/hypervisor"
	"github.com/ostler-fleet/ostler/internal/lazy"
)

// socketFolder is in a guest's folder while it migrates. No disk may have its name.
const socketFolder = "tunnel~"

// fitsSocket matches a folder whose sockets' paths need no quoting, and fit in the kernel's 108 bytes.
var fitsSocket = lazy.Regexp(`^[A-Za-z0-9_./~-]{1,100}$`)

// sparePrefix begins the name of the folder in /tmp that serves a guest whose own does not fit.
func sparePrefix(m hypervisor.Machine) string {
	sum := sha256.Sum256([]byte(m.Dir))
	return fmt.Sprintf("ostler-tunnel-%x-", sum[:8])
}

func makeSocketFolder(m hypervisor.Machine) (string, error) {
	if dir := m.Path(socketFolder); fitsSocket().MatchString(dir) {
		return dir, os.Mkdir(dir, 0o700)
	}
	return os.MkdirTemp("/tmp", sparePrefix(m))
}

// removeSockets removes what an agent that was killed has left.
func removeSockets(m hypervisor.Machine) error {
	spares, _ := filepath.Glob("/tmp/" + sparePrefix(m) + "*") // the pattern is well formed
	for _, dir := range spares {
		_ = os.RemoveAll(dir) // anyone may make a folder there, and must not be able to fail a call so
	}
	return os.RemoveAll(m.Path(socketFolder))
}

// An account is who QEMU runs as.
type account struct{ uid, gid int }

func (c client) qemuAccount() (account, error) {
	a := account{os.Geteuid(), os.Getegid()}
	text, err := c.ConnectGetCapabilities()
	var caps libvirtxml.Caps
	if err == nil {
		err = caps.Unmarshal(text)
	}
	for _, model := range caps.Host.SecModel {
		if model.Name == "dac" && len(model.Labels) > 0 {
			_, malformed := fmt.Sscanf(model.Labels[0].Value, "+%d:+%d", &a.uid, &a.gid)
			err = errors.Join(err, malformed)
		}
	}
	if err != nil {
		return a, fmt.Errorf("find the account that QEMU runs as: %w", err)
	}
	return a, nil
}
