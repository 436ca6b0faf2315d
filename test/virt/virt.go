// Package virt is a hypervisor for tests, which needs neither libvirt nor root.
//
// All of its state is in a folder, so it outlives the Hosts that use it, and a
// test can reach into one that an agent in another process is connected to.
// The contract suite holds it to real libvirt.
package virt

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/internal/agent/hypervisor"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store/storetest"
)

const scheme = "fake://"

// A Hypervisor is a test's handle on one node's fake libvirt.
type Hypervisor struct {
	t   testing.TB
	dir folder
}

// New returns a hypervisor with no domains, which lasts as long as the test.
func New(t testing.TB) *Hypervisor { return &Hypervisor{t: t, dir: folder(storetest.TempDir(t))} }

// URI is what an agent under rig.Main takes for --libvirt.
func (h *Hypervisor) URI() string { return scheme + string(h.dir) }

// Connect is for hypervisor.Config.
func (h *Hypervisor) Connect(ctx context.Context) (hypervisor.Driver, error) {
	return h.dir.connect(ctx)
}

// Connector is for agent.Hooks. It returns nil for a URI that is not a fake's.
func Connector(uri string) func(context.Context) (hypervisor.Driver, error) {
	if dir, fake := strings.CutPrefix(uri, scheme); fake {
		return folder(dir).connect
	}
	return nil
}

func (h *Hypervisor) with(fn func(*state) error) {
	h.t.Helper()
	if err := h.dir.with(fn); err != nil {
		h.t.Errorf("fake hypervisor: %v", err)
	}
}

// Domains lists the domains, even while libvirt is unreachable.
func (h *Hypervisor) Domains() (domains []fleet.Domain) {
	h.t.Helper()
	h.with(func(s *state) error { domains = s.list(); return nil })
	return domains
}

// Domain returns one domain with its drives. Its power is PowerNone if there is none.
func (h *Hypervisor) Domain(uuid string) (d hypervisor.Inspection) {
	h.t.Helper()
	h.with(func(s *state) error { d = s.inspect(uuid); return nil })
	return d
}

// Write has a guest write a marker to the disk at a target, such as vda, in place of any other.
// A guest that is not active is taken to have written it earlier.
func (h *Hypervisor) Write(uuid, target, marker string) error {
	return h.dir.with(func(s *state) error {
		drive, err := s.drive(uuid, target)
		if err != nil {
			return err
		}
		return changeDisk(drive.Path, func(d *disk) { d.Marker = marker })
	})
}

// Read returns the marker that a guest sees on the disk at a target, which may be its image's.
func (h *Hypervisor) Read(uuid, target string) (marker string, err error) {
	err = h.dir.with(func(s *state) error {
		drive, err := s.drive(uuid, target)
		if err != nil {
			return err
		}
		flat, err := flatten(drive.Path)
		marker = flat.Marker
		return err
	})
	return marker, err
}

// BootID is new at each cold start, and kept by a live migration and a save. It is "" for a guest that has no memory.
func (h *Hypervisor) BootID(uuid string) (id string) {
	h.t.Helper()
	h.with(func(s *state) error {
		if d := s.Domains[uuid]; d != nil && d.memory() != nil {
			id = d.memory().Boot
		}
		return nil
	})
	return id
}

// Destroys counts the times that an active domain was destroyed here. A clean shutdown and the end of a migration are not counted.
func (h *Hypervisor) Destroys(uuid string) (n int) {
	h.t.Helper()
	h.with(func(s *state) error { n = s.Destroys[uuid]; return nil })
	return n
}

// ShutDown has an active guest power itself off.
func (h *Hypervisor) ShutDown(uuid string) { h.t.Helper(); h.end(uuid, false) }

// Crash has an active guest's QEMU die.
func (h *Hypervisor) Crash(uuid string) { h.t.Helper(); h.end(uuid, true) }

func (h *Hypervisor) end(uuid string, crashed bool) {
	h.t.Helper()
	h.with(func(s *state) error {
		d, err := s.active(uuid)
		if err == nil {
			d.Live, d.Crashed = nil, crashed
		}
		return err
	})
}

// SetDeaf has every guest ignore the power button and requests to let go of a disk, or heed them again.
func (h *Hypervisor) SetDeaf(deaf bool) {
	h.t.Helper()
	h.with(func(s *state) error { s.Deaf = deaf; return nil })
}

// Reboot ends every guest and every connection. Definitions and managed saves are kept.
func (h *Hypervisor) Reboot() {
	h.t.Helper()
	h.with(func(s *state) error {
		s.Daemon++
		for _, d := range s.Domains {
			d.Live, d.Crashed = nil, false
		}
		return nil
	})
}

// SetReachable stops libvirt, which ends its connections and leaves its guests running, or starts it again.
func (h *Hypervisor) SetReachable(reachable bool) {
	h.t.Helper()
	h.with(func(s *state) error {
		if s.Down = !reachable; s.Down {
			s.Daemon++
		}
		return nil
	})
}

// AddForeign adds a running domain that someone else defined, with a disk vda outside any agent's folder, and returns its UUID.
func (h *Hypervisor) AddForeign(name string, size fleet.Resources) string {
	h.t.Helper()
	var b [16]byte
	_, _ = rand.Read(b[:]) // it never fails
	uuid := fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
	h.with(func(s *state) error {
		drive := hypervisor.Drive{Target: "vda", Path: h.dir.path(uuid + ".qcow2"), Format: "qcow2"}
		def := definition{Name: name, Size: size, Drives: []hypervisor.Drive{drive}}
		s.Domains[uuid] = &domain{Persistent: &def, Live: &memory{definition: def, Boot: rand.Text()}}
		return writeDisk(drive.Path, disk{Size: fleet.GiB})
	})
	return uuid
}

// Always is a number of failures that does not run out.
const Always = -1

// Fail has a primitive fail with a message the next so many times; 0 mends it. A primitive is
// a method of hypervisor.Driver or hypervisor.Migration, such as "Start", "CreateDisk" or "Perform".
func (h *Hypervisor) Fail(primitive, message string, times int) {
	h.t.Helper()
	h.with(func(s *state) error {
		if !isPrimitive(primitive) {
			return errors.New("there is no primitive " + primitive)
		}
		s.Faults[primitive] = fault{message, times}
		return nil
	})
}
