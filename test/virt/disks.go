package virt

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/ostler-fleet/ostler/internal/agent/hypervisor"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// magic begins a disk's file. Any other file is an image with no marker.
const magic = "fake disk "

type disk struct {
	Size    fleet.Bytes
	Backing string `json:",omitempty"` // a file in the same folder
	Marker  string `json:",omitempty"`
}

func inaccessible(path string, err error) error {
	return fmt.Errorf("cannot access storage file '%s': %w", path, err)
}

func readDisk(path string) (d disk, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return d, inaccessible(path, err)
	}
	if text, ours := bytes.CutPrefix(data, []byte(magic)); ours {
		err = json.Unmarshal(text, &d)
	}
	return d, err
}

func writeDisk(path string, d disk) error {
	text, err := json.Marshal(d)
	if err != nil {
		return err
	}
	return replaceFile(path, append([]byte(magic), text...))
}

func changeDisk(path string, change func(*disk)) error {
	d, err := readDisk(path)
	if err != nil {
		return err
	}
	change(&d)
	return writeDisk(path, d)
}

// flatten returns a disk as a guest sees it.
func flatten(path string) (disk, error) {
	d, err := readDisk(path)
	if err != nil || d.Backing == "" {
		return d, err
	}
	image, err := readDisk(filepath.Join(filepath.Dir(path), d.Backing))
	return disk{Size: d.Size, Marker: cmp.Or(d.Marker, image.Marker)}, err
}

func copyFlat(from, to string) error {
	flat, err := flatten(from)
	if err != nil {
		return err
	}
	return writeDisk(to, flat)
}

// DiskSize returns the size that a guest sees of the fake disk in a file.
func DiskSize(path string) (fleet.Bytes, error) {
	d, err := readDisk(path)
	return d.Size, err
}

func backingOf(image *fleet.Image) string {
	if image == nil {
		return ""
	}
	return hypervisor.ImageFile(image.Sum)
}

func (d *driver) CreateDisk(_ context.Context, path string, size fleet.Bytes, image *fleet.Image) error {
	return d.do("CreateDisk", func(*state) error { return writeDisk(path, disk{Size: size, Backing: backingOf(image)}) })
}

func (d *driver) CheckDisk(_ context.Context, path, _ string, image *fleet.Image) error {
	return d.do("CheckDisk", func(*state) error {
		disk, err := readDisk(path)
		if err == nil && disk.Backing != "" && disk.Backing != backingOf(image) {
			return fmt.Errorf("it refers to another file, %q", disk.Backing)
		}
		return err
	})
}

func (d *driver) GrowDisk(_ context.Context, path string, size fleet.Bytes) error {
	return d.do("GrowDisk", func(*state) error {
		if _, err := flatten(path); err != nil {
			return err
		}
		return changeDisk(path, func(d *disk) { d.Size = max(d.Size, size) })
	})
}

func (d *driver) FlattenDisk(_ context.Context, from hypervisor.Drive, path string) error {
	return d.do("FlattenDisk", func(*state) error { return copyFlat(from.Path, path) })
}

func (d *driver) WriteSeed(path string, guest fleet.Guest) error {
	return d.do("WriteSeed", func(*state) error {
		text, err := json.Marshal(fleet.Guest{ID: guest.ID, Name: guest.Name, NIC: guest.NIC, SSHKey: guest.SSHKey})
		if err != nil {
			return err
		}
		return os.WriteFile(path, text, 0o600)
	})
}
