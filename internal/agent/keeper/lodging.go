package keeper

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

// The registry's files, in an instance's scratch folder.
const registryJSON, registryEnv = "registry.json", "registry.env"

// A lodger is the part of a run that only a service's instance has.
type lodger struct {
	fleet.Lodging
	data   string
	posted chan fleet.Bulletin // the latest that has not been written

	// Under the keeper's lock.
	ports  map[string]int
	status *fleet.Status
}

func newLodger(l *fleet.Lodging) *lodger {
	if l == nil {
		return nil
	}
	return &lodger{Lodging: *l, posted: make(chan fleet.Bulletin, 1), ports: make(map[string]int)}
}

// post is called under the keeper's lock, so there is room once it has made some.
func (l *lodger) post(b fleet.Bulletin) {
	select {
	case <-l.posted:
	default:
	}
	l.posted <- b
}

// lodge gives an instance its data folder, ports and registry, and returns the variables that name them.
func (k *keeper) lodge(r *run) (env []string, err error) {
	l := r.lodger
	if l.data, err = makeData(r.host.Data, l.Lodging, r.account()); err != nil {
		return nil, err
	}
	if err := writeBulletin(r.scratch, l.Bulletin); err != nil {
		return nil, fmt.Errorf("cannot write the registry: %w", err)
	}
	env = []string{
		"OSTLER_DATA=" + l.data, "OSTLER_HOST=" + l.Host,
		"OSTLER_REGISTRY=" + filepath.Join(r.scratch, registryJSON), "OSTLER_REGISTRY_ENV=" + filepath.Join(r.scratch, registryEnv),
	}
	// The lock keeps two instances from finding one port free, and no child from inheriting the socket that tries it.
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, other := range k.live {
		if other != r && other.lodger != nil && other.lodger.Data == l.Data && other.phase != over {
			return nil, fmt.Errorf("its data folder is still in use by run %s", fleet.ShortID(other.id))
		}
	}
	for _, p := range l.Ports {
		if l.ports[p.Name], err = k.freePort(p, r.settings.Ports); err != nil {
			return nil, err
		}
		env = append(env, fmt.Sprintf("OSTLER_PORT_%s=%d", fleet.VariableName(p.Name), l.ports[p.Name]))
	}
	return env, nil
}

func makeData(root string, l fleet.Lodging, a *Account) (string, error) {
	if !ValidRun(l.Data) {
		return "", fmt.Errorf("%q cannot name a data folder", l.Data)
	}
	dir := filepath.Join(root, l.Data)
	if _, err := os.Lstat(dir); l.HasData && err != nil {
		return "", fmt.Errorf("its data folder is gone, and a strict instance does not start on an empty one: %w", err)
	}
	err := MakeScratchRoot(root)
	if err == nil {
		err = os.Mkdir(dir, 0o700)
	}
	if errors.Is(err, fs.ErrExist) {
		err = nil
	}
	if err == nil && a != nil {
		err = os.Lchown(dir, int(a.UID), int(a.GID))
	}
	if err == nil {
		err = errors.Join(flush(root), flush(filepath.Dir(root)))
	}
	if err != nil {
		return "", fmt.Errorf("cannot make the data folder: %w", err)
	}
	return dir, nil
}

// freePort returns the port that is asked for if it is free, or else any of the range.
func (k *keeper) freePort(p fleet.Port, from link.PortRange) (int, error) {
	size := from.Last - from.First + 1
	switch {
	case (p.Fixed || from.First <= p.Number && p.Number <= from.Last) && k.portIsFree(p.Number):
		return p.Number, nil
	case p.Fixed:
		return 0, fmt.Errorf("port %d is in use", p.Number)
	}
	// Chance keeps the agents that share a machine from choosing alike.
	for i, start := 0, rand.N(size); i < size; i++ {
		if port := from.First + (start+i)%size; k.portIsFree(port) {
			return port, nil
		}
	}
	return 0, fmt.Errorf("no port from %d to %d is free; widen services.ports in the site's settings", from.First, from.Last)
}

func (k *keeper) portIsFree(port int) bool {
	for _, r := range k.live {
		if r.lodger == nil {
			continue
		}
		for _, given := range r.lodger.ports {
			if given == port {
				return false
			}
		}
	}
	address := ":" + strconv.Itoa(port)
	tcp, tcpErr := net.Listen("tcp", address)
	if tcpErr == nil {
		tcp.Close()
	}
	udp, udpErr := net.ListenPacket("udp", address)
	if udpErr == nil {
		udp.Close()
	}
	// Any other error is for the instance to meet, which may have powers that the keeper lacks.
	return !errors.Is(errors.Join(tcpErr, udpErr), syscall.EADDRINUSE)
}

// writeBulletin replaces the registry's files, each at one stroke. The run
// controls the folder, so nothing in it is followed or written through.
func writeBulletin(scratch string, b fleet.Bulletin) error {
	root, err := os.OpenRoot(scratch)
	if err != nil {
		return err
	}
	defer root.Close()
	for name, text := range map[string]string{registryJSON: b.JSON, registryEnv: b.Env} {
		draft := "." + name
		_ = root.Remove(draft)
		file, err := root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = file.WriteString(text)
		if err := errors.Join(err, file.Chmod(0o644), file.Close()); err != nil {
			return err
		}
		if err := root.Rename(draft, name); err != nil {
			return err
		}
	}
	return nil
}
