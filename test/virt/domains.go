package virt

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/ostler-fleet/ostler/internal/agent/hypervisor"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

var (
	errBusy = errors.New("timed out during operation: cannot acquire state change lock (held by a migration)")
	errSent = errors.New("internal error: can't migrate the vm that was paused due to previous migration")
)

func (d *driver) List(context.Context) (domains []fleet.Domain, err error) {
	err = d.do("List", func(s *state) error { domains = s.list(); return nil })
	return domains, err
}

func (d *driver) Inspect(_ context.Context, uuid string) (i hypervisor.Inspection, err error) {
	err = d.do("Inspect", func(s *state) error { i = s.inspect(uuid); return nil })
	return i, err
}

// change carries out a primitive on a domain that find accepts, and that no migration holds.
func (d *driver) change(primitive, uuid string, find func(*state, string) (*domain, error), fn func(*state, *domain) error) error {
	return d.do(primitive, func(s *state) error {
		dom, err := find(s, uuid)
		if err != nil {
			return err
		}
		if dom.Job != nil && primitive != "Destroy" {
			return errBusy
		}
		return fn(s, dom)
	})
}

func define(m hypervisor.Machine) *definition {
	def := &definition{Name: m.DomainName(), Size: m.Size, Guest: &m.Guest, Needs: []string{m.Path(hypervisor.SeedFile)}, Console: m.Path(hypervisor.ConsoleFile)}
	disks := m.Layout()
	for _, disk := range disks {
		def.Drives = append(def.Drives, hypervisor.Drive{Target: disk.Target, Path: m.Path(disk.File), Format: "qcow2"})
	}
	for _, sum := range disks[0].Image.Sums() {
		if sum != disks[0].Image.Sum {
			def.Needs = append(def.Needs, m.Path(hypervisor.ImageFile(sum)))
		}
	}
	return def
}

func (d *driver) Define(_ context.Context, m hypervisor.Machine) error {
	return d.do("Define", func(s *state) error {
		for _, other := range s.list() {
			if (other.UUID == m.UUID) != (other.Name == m.DomainName()) {
				return fmt.Errorf("operation failed: domain '%s' is already defined with uuid %s", other.Name, other.UUID)
			}
		}
		if s.Domains[m.UUID] == nil {
			s.Domains[m.UUID] = new(domain)
		}
		s.Domains[m.UUID].Persistent = define(m)
		return nil
	})
}

func (d *driver) Label(_ context.Context, guest fleet.Guest) error {
	return d.change("Label", guest.UUID, (*state).domain, func(_ *state, dom *domain) error {
		if dom.Persistent != nil {
			dom.Persistent.Guest = &guest
		} else {
			dom.Live.Guest = &guest
		}
		return nil
	})
}

func (d *driver) Undefine(_ context.Context, uuid string) error {
	return d.change("Undefine", uuid, (*state).domain, func(_ *state, dom *domain) error {
		dom.Persistent, dom.Saved = nil, nil
		return nil
	})
}

// open fails as QEMU does without one of its files, and otherwise prints on the console.
func (def *definition) open(greeting string) error {
	for _, drive := range def.Drives {
		if _, err := flatten(drive.Path); err != nil {
			return err
		}
	}
	for _, path := range def.Needs {
		if _, err := os.Stat(path); err != nil {
			return inaccessible(path, err)
		}
	}
	if def.Console == "" {
		return nil
	}
	console, err := os.OpenFile(def.Console, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = console.WriteString(greeting)
	return errors.Join(err, console.Close())
}

func (d *driver) Start(_ context.Context, uuid string) error {
	return d.change("Start", uuid, (*state).domain, func(_ *state, dom *domain) error {
		if dom.Live != nil {
			return errors.New("requested operation is not valid: domain is already running")
		}
		next, greeting := dom.Saved, ""
		if next == nil {
			next, greeting = &memory{definition: *dom.Persistent, Boot: rand.Text()}, "GUEST-READY\n"
		}
		if err := next.open(greeting); err != nil {
			return err
		}
		dom.Live, dom.Saved, dom.Crashed = next, nil, false
		return nil
	})
}

func (d *driver) Pause(_ context.Context, uuid string) error {
	return d.change("Pause", uuid, (*state).active, func(_ *state, dom *domain) error { dom.Live.Paused = true; return nil })
}

func (d *driver) Resume(_ context.Context, uuid string) error {
	return d.change("Resume", uuid, (*state).active, func(_ *state, dom *domain) error {
		dom.Live.Paused, dom.Live.Sent = false, false
		return nil
	})
}

func (d *driver) Shutdown(_ context.Context, uuid string) error {
	return d.change("Shutdown", uuid, (*state).active, func(s *state, dom *domain) error {
		if !s.Deaf && !dom.Live.Paused {
			dom.Live = nil
		}
		return nil
	})
}

func (d *driver) Destroy(_ context.Context, uuid string) error {
	return d.change("Destroy", uuid, (*state).active, func(s *state, dom *domain) error {
		dom.Live = nil
		s.Destroys[uuid]++
		return nil
	})
}

func (d *driver) Save(_ context.Context, uuid string) error {
	return d.change("Save", uuid, (*state).active, func(_ *state, dom *domain) error {
		if dom.Persistent == nil {
			return errors.New("requested operation is not valid: cannot do managed save for transient domain")
		}
		if dom.Live.Sent {
			return errSent
		}
		dom.Live, dom.Saved = nil, dom.Live
		return nil
	})
}

func (d *driver) DiscardSave(_ context.Context, uuid string) error {
	return d.change("DiscardSave", uuid, (*state).domain, func(_ *state, dom *domain) error { dom.Saved = nil; return nil })
}

func (d *driver) Attach(_ context.Context, m hypervisor.Machine, disk fleet.Disk) error {
	return d.change("Attach", m.UUID, (*state).active, func(s *state, dom *domain) error {
		if _, err := s.drive(m.UUID, disk.Target); err == nil {
			return fmt.Errorf("requested operation is not valid: target %s already exists", disk.Target)
		}
		if _, err := flatten(m.Path(disk.File)); err != nil {
			return err
		}
		dom.Live.Drives = append(dom.Live.Drives, hypervisor.Drive{Target: disk.Target, Path: m.Path(disk.File), Format: "qcow2"})
		return nil
	})
}

func (d *driver) Detach(_ context.Context, uuid, target string) error {
	return d.change("Detach", uuid, (*state).active, func(s *state, dom *domain) error {
		if !s.Deaf && !dom.Live.Paused {
			dom.Live.Drives = slices.DeleteFunc(dom.Live.Drives, func(drive hypervisor.Drive) bool { return drive.Target == target })
		}
		return nil
	})
}

func (d *driver) Backup(_ context.Context, uuid, target, path string) error {
	return d.change("Backup", uuid, (*state).active, func(s *state, _ *domain) error {
		drive, err := s.drive(uuid, target)
		if err != nil {
			return err
		}
		return copyFlat(drive.Path, path)
	})
}

// EndJobs has nothing to wait for, since a job here ends at the moment that its connection does.
func (d *driver) EndJobs(context.Context, hypervisor.Machine) error {
	return d.do("EndJobs", func(*state) error { return nil })
}
