package blob

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"os"
)

// The formats of a disk.
const (
	Qcow2 = "qcow2"
	Raw   = "raw"
)

// A Disk is what a disk image's header says of it.
type Disk struct {
	Format string
	Size   int64 // as a guest sees it
	// Unfit says why it cannot be an image, if it cannot.
	Unfit string
}

// otherFormats are files that people take for disk images, and that would pass for raw ones.
var otherFormats = map[string]string{
	"KDMV": "VMDK", "# Disk DescriptorFile": "VMDK", "vhdxfile": "VHDX", "conectix": "VHD", "<<< ": "VDI", "QED\x00": "QED",
	"\x1f\x8b\x08": "gzip", "\xfd7zXZ\x00": "xz", "\x28\xb5\x2f\xfd": "zstd", "BZh9": "bzip2", "PK\x03\x04": "zip",
	"<!DOCTYPE": "HTML", "<html": "HTML",
}

// Inspect reads the header of a disk image.
func Inspect(path string) (Disk, error) {
	file, err := os.Open(path)
	if err != nil {
		return Disk{}, err
	}
	defer file.Close()
	header := make([]byte, 104)
	info, err := file.Stat()
	if _, readErr := io.ReadFull(file, header); err != nil || readErr != nil && !errors.Is(readErr, io.EOF) && !errors.Is(readErr, io.ErrUnexpectedEOF) {
		return Disk{}, errors.Join(err, readErr)
	}
	if bytes.HasPrefix(header, []byte("QFI\xfb")) {
		return qcow2(header, info.Size()), nil
	}
	d := Disk{Format: Raw, Size: info.Size()}
	for magic, name := range otherFormats {
		if bytes.HasPrefix(header, []byte(magic)) {
			d.Unfit = "its format is " + name
		}
	}
	if d.Size == 0 {
		d.Unfit = "it is empty"
	}
	return d, nil
}

// qcow2 finds an image unfit if it names another file, which QEMU would open on the hypervisor and show to the guest.
func qcow2(header []byte, length int64) Disk {
	const externalData = 1 << 2
	be := binary.BigEndian
	d := Disk{Format: Qcow2, Size: int64(min(be.Uint64(header[24:]), math.MaxInt64))}
	switch version := be.Uint32(header[4:]); {
	case version != 2 && version != 3, d.Size == 0, be.Uint64(header[40:]) >= uint64(length):
		d.Unfit = "it is a qcow2 file that is damaged or cut short"
	case be.Uint64(header[8:]) != 0:
		d.Unfit = "it is an overlay on another file"
	case version == 3 && be.Uint64(header[72:])&externalData != 0:
		d.Unfit = "it keeps its data in another file"
	case be.Uint32(header[32:]) != 0:
		d.Unfit = "it is encrypted"
	}
	return d
}
