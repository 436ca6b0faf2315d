package virt

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/ostler-fleet/ostler/internal/agent/hypervisor"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A folder holds a hypervisor's state, and a named pipe for each connection.
// The pipe carries news of a change, and shows whether its process is alive.
type folder string

const pipeSuffix = ".pipe"

type state struct {
	Daemon   int // rises whenever libvirt's connections end
	Down     bool
	Deaf     bool
	Domains  map[string]*domain
	Destroys map[string]int
	Faults   map[string]fault
}

type fault struct {
	Message string
	Times   int
}

type domain struct {
	Persistent *definition
	Live       *memory
	Saved      *memory
	Crashed    bool
	Job        *job
}

type definition struct {
	Name    string
	Size    fleet.Resources
	Guest   *fleet.Guest
	Drives  []hypervisor.Drive
	Needs   []string // the seed and any kernel
	Console string
}

// A memory is a guest that has booted.
type memory struct {
	definition
	Boot   string
	Paused bool
	Sent   bool // by a migration, so QEMU will not send or save it again until it has run
}

// A job is one end of a migration. It lasts no longer than its connection.
type job struct {
	Pipe     string
	Daemon   int
	Incoming bool
}

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

// with calls fn with the state, under a lock, and keeps what it changes even if it fails.
func (f folder) with(fn func(*state) error) error {
	lock, err := os.Open(string(f))
	if err != nil {
		return err
	}
	defer lock.Close()
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX)
	}
	if err != nil {
		return err
	}
	defer func() { _ = syscall.Flock(int(lock.Fd()), syscall.LOCK_UN) }() // a child that is being forked shares it

	s := &state{Domains: make(map[string]*domain), Destroys: make(map[string]int), Faults: make(map[string]fault)}
	before, err := os.ReadFile(f.path("state.json"))
	if err == nil {
		err = json.Unmarshal(before, s)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	f.reap(s)
	failure := fn(s)
	f.reap(s)
	after, err := json.Marshal(s)
	if err == nil && !bytes.Equal(before, after) {
		err = replaceFile(f.path("state.json"), after)
		f.tellAll()
	}
	return cmp.Or(err, failure)
}

// reap ends the jobs whose connections have, and drops the domains of which nothing is left.
func (f folder) reap(s *state) {
	for uuid, d := range s.Domains {
		if j := d.Job; j != nil && (d.Live == nil || j.Daemon != s.Daemon || !f.tell(j.Pipe, "")) {
			if d.Job = nil; j.Incoming {
				d.Live = nil
			}
		}
		if d.Live == nil && d.Persistent == nil {
			delete(s.Domains, uuid)
		}
	}
}

// tell writes to a connection's pipe, and reports whether anyone has it open.
func (f folder) tell(pipe, news string) bool {
	fd, err := syscall.Open(f.path(pipe), syscall.O_WRONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	_, _ = syscall.Write(fd, []byte(news)) // a full pipe has news enough
	_ = syscall.Close(fd)
	return true
}

func (f folder) tellAll() {
	entries, _ := os.ReadDir(string(f))
	for _, e := range entries {
		if strings.HasSuffix(e.Name(), pipeSuffix) {
			f.tell(e.Name(), "!")
		}
	}
}

// replaceFile leaves a whole file, whenever its process is killed.
func replaceFile(path string, data []byte) error {
	if err := os.WriteFile(path+"~", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+"~", path)
}

func (d *domain) memory() *memory { return cmp.Or(d.Live, d.Saved) }

func (d *domain) power() fleet.PowerState {
	switch {
	case d.Live != nil && d.Live.Paused:
		return fleet.PowerPaused
	case d.Live != nil:
		return fleet.PowerRunning
	case d.Saved != nil:
		return fleet.PowerSuspended
	case d.Crashed:
		return fleet.PowerCrashed
	}
	return fleet.PowerShutdown
}

func (s *state) list() (domains []fleet.Domain) {
	for _, uuid := range slices.Sorted(maps.Keys(s.Domains)) {
		domains = append(domains, s.inspect(uuid).Domain)
	}
	return domains
}

func (s *state) inspect(uuid string) hypervisor.Inspection {
	i := hypervisor.Inspection{Domain: fleet.Domain{UUID: uuid, Power: fleet.PowerNone}}
	d := s.Domains[uuid]
	if d == nil {
		return i
	}
	i.Power, i.Transient = d.power(), d.Persistent == nil
	take := func(def *definition) {
		i.Name, i.Size, i.Guest, i.Drives = def.Name, def.Size, def.Guest, def.Drives
		i.Files = append(append(i.Files, def.Needs...), def.Console)
		for _, drive := range def.Drives {
			i.Files = append(i.Files, drive.Path)
		}
	}
	if d.Persistent != nil {
		take(d.Persistent)
	}
	if d.Live != nil {
		take(&d.Live.definition)
		for _, drive := range d.Live.Drives {
			if disk, _ := readDisk(drive.Path); disk.Backing != "" {
				i.Files = append(i.Files, filepath.Join(filepath.Dir(drive.Path), disk.Backing))
			}
		}
	}
	if d.Persistent != nil {
		i.Guest = d.Persistent.Guest
	}
	return i
}

func (s *state) domain(uuid string) (*domain, error) {
	if d := s.Domains[uuid]; d != nil {
		return d, nil
	}
	return nil, fmt.Errorf("domain not found: no domain with matching uuid '%s'", uuid)
}

func (s *state) active(uuid string) (*domain, error) {
	d, err := s.domain(uuid)
	if err == nil && d.Live == nil {
		return nil, errors.New("requested operation is not valid: domain is not running")
	}
	return d, err
}

func (s *state) drive(uuid, target string) (hypervisor.Drive, error) {
	for _, drive := range s.inspect(uuid).Drives {
		if drive.Target == target {
			return drive, nil
		}
	}
	return hypervisor.Drive{}, fmt.Errorf("no domain %s has a disk %s", uuid, target)
}
