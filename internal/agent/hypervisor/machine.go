package hypervisor

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/lazy"
)

// The files that a guest's folder has besides its disks and their images.
const (
	SeedFile    = "seed.img"
	ConsoleFile = "console.log"
)

// SeedTarget is the device on which a guest finds its cloud-init seed.
const SeedTarget = "vdz"

// ImageFile returns the name of an image's file in a guest's folder. Overlays refer to it by that alone, so they can move.
func ImageFile(sum string) string { return "image-" + sum }

// A Machine is a guest on one node.
type Machine struct {
	fleet.Guest
	Dir         string
	Accelerator string
}

// Path returns the path of a file in the guest's folder.
func (m Machine) Path(file string) string { return filepath.Join(m.Dir, file) }

// DomainName returns a name that people can read, and that no other guest has.
func (m Machine) DomainName() string { return "ostler-" + m.Name + "-" + fleet.ShortID(m.ID) }

// Layout returns the guest's disks, each with its Target. The first is booted.
func (m Machine) Layout() []fleet.Disk {
	root := m.Root
	if m.Rescue == nil {
		root.Target = "vda"
		return append([]fleet.Disk{root}, m.Volumes...)
	}
	rescue := *m.Rescue
	rescue.Target, root.Target = "vda", "vdy"
	return slices.Concat([]fleet.Disk{rescue}, m.Volumes, []fleet.Disk{root})
}

var (
	nameSyntax  = lazy.Regexp(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}$`)
	imageSyntax = lazy.Regexp(`^image-[0-9a-f]{64}$`)
)

// checkCall refuses a call that would reach outside its guest's folder, or take another file there for a disk.
func checkCall(call fleet.Call) error {
	if !nameSyntax().MatchString(call.Guest.ID) {
		return fmt.Errorf("%.80q cannot be a guest's id", call.Guest.ID)
	}
	sums := []string{call.Sum}
	for _, disk := range slices.Concat(call.Guest.Disks(), call.Keep, []fleet.Disk{call.Disk, {File: call.From}}) {
		if f := disk.File; f != "" && (!nameSyntax().MatchString(f) || imageSyntax().MatchString(f) || f == SeedFile || f == ConsoleFile) {
			return fmt.Errorf("%.80q cannot be the name of a disk's file", f)
		}
		if i := disk.Image; i != nil && (i.Sum == "" || i.Format != "qcow2" && i.Format != "raw") {
			return fmt.Errorf("image %.80q needs a checksum, and the format qcow2 or raw", i.Name)
		}
		sums = append(sums, disk.Image.Sums()...)
	}
	for _, sum := range sums {
		if sum != "" && !fleet.IsChecksum(sum) {
			return fmt.Errorf("%.80q is not a SHA-256 checksum", sum)
		}
	}
	needsDisk := []fleet.Verb{fleet.Create, fleet.Import, fleet.Copy, fleet.Export, fleet.Capture, fleet.Attach, fleet.Detach}
	if call.Disk.File == "" && slices.Contains(needsDisk, call.Verb) || call.Verb == fleet.Copy && call.From == "" || call.Verb == fleet.Import && call.Sum == "" {
		return fmt.Errorf("the call to %s names no file", call.Verb)
	}
	return nil
}
