package libvirt

import (
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"libvirt.org/go/libvirtxml"

	"github.com/ostler-fleet/ostler/internal/agent/hypervisor"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/lazy"
)

// namespace marks ostler's element in a domain's metadata. It is a stored format.
const namespace = "https://github.com/ostler-fleet/ostler"

// label returns the guest as an element, in a namespace unless that is "".
func label(guest fleet.Guest, space string) (string, error) {
	text, err := json.Marshal(guest)
	if err != nil {
		return "", err
	}
	element := struct {
		XMLName xml.Name
		Space   string `xml:"xmlns:ostler,attr,omitempty"`
		Text    string `xml:",chardata"`
	}{xml.Name{Local: "guest"}, space, string(text)}
	if space != "" {
		element.XMLName.Local = "ostler:guest"
	}
	text, err = xml.Marshal(element)
	return string(text), err
}

var hardwareVirtualisation = lazy.Regexp(`(?m)^flags\s*:.*\b(vmx|svm)\b`)

// HasKVM asks the CPU too, since in some VMs /dev/kvm opens and yet runs no guest.
func HasKVM() bool {
	device, err := os.OpenFile("/dev/kvm", os.O_RDWR, 0)
	if err != nil {
		return false
	}
	defer device.Close()
	cpus, _ := os.ReadFile("/proc/cpuinfo")
	return hardwareVirtualisation().Match(cpus)
}

func domainType(accelerator string) (string, error) {
	switch accelerator {
	case "kvm", "qemu":
		return accelerator, nil
	case "", "auto":
		if HasKVM() {
			return "kvm", nil
		}
		return "qemu", nil
	}
	return "", fmt.Errorf("%.80q is not an accelerator; use auto, kvm or qemu", accelerator)
}

// diskXML gives every disk a serial, since a guest names its devices in the order that it finds them, whatever their targets.
func diskXML(path, format, target, serial string) libvirtxml.DomainDisk {
	return libvirtxml.DomainDisk{
		Device: "disk",
		Driver: &libvirtxml.DomainDiskDriver{Name: "qemu", Type: format},
		Source: &libvirtxml.DomainDiskSource{File: &libvirtxml.DomainDiskSourceFile{File: path}},
		Target: &libvirtxml.DomainDiskTarget{Dev: target, Bus: "virtio"},
		Serial: serial,
	}
}

func guestDiskXML(m hypervisor.Machine, disk fleet.Disk) libvirtxml.DomainDisk {
	serial := disk.Volume
	switch {
	case disk.File == m.Root.File:
		serial = "root"
	case m.Rescue != nil && disk.File == m.Rescue.File:
		serial = "rescue"
	}
	return diskXML(m.Path(disk.File), "qcow2", disk.Target, serial)
}

func devicesXML(m hypervisor.Machine) *libvirtxml.DomainDeviceList {
	devices := &libvirtxml.DomainDeviceList{
		Serials: []libvirtxml.DomainSerial{{
			Source: &libvirtxml.DomainChardevSource{File: &libvirtxml.DomainChardevSourceFile{Path: m.Path(hypervisor.ConsoleFile), Append: "on"}},
		}},
		Controllers: []libvirtxml.DomainController{{Type: "usb", Model: "none"}},
		MemBalloon:  &libvirtxml.DomainMemBalloon{Model: "none"},
	}
	for _, disk := range m.Layout() {
		devices.Disks = append(devices.Disks, guestDiskXML(m, disk))
	}
	seed := diskXML(m.Path(hypervisor.SeedFile), "raw", hypervisor.SeedTarget, seedLabel)
	seed.ReadOnly = new(libvirtxml.DomainDiskReadOnly)
	devices.Disks = append(devices.Disks, seed)
	if nic := m.NIC; nic != nil {
		devices.Interfaces = []libvirtxml.DomainInterface{{
			MAC:    &libvirtxml.DomainInterfaceMAC{Address: nic.MAC},
			Source: &libvirtxml.DomainInterfaceSource{Bridge: &libvirtxml.DomainInterfaceSourceBridge{Bridge: nic.Bridge}},
			Model:  &libvirtxml.DomainInterfaceModel{Type: "virtio"},
			ROM:    &libvirtxml.DomainROM{Enabled: "no"}, // nothing boots from the network, and two nodes' ROMs may differ
		}}
	}
	if runtime.GOARCH == "amd64" {
		devices.Panics = []libvirtxml.DomainPanic{{Model: "isa"}}
	}
	return devices
}

func domainXML(m hypervisor.Machine) (string, error) {
	kind, unknown := domainType(m.Accelerator)
	metadata, err := label(m.Guest, namespace)
	if err := errors.Join(unknown, err); err != nil {
		return "", err
	}
	d := libvirtxml.Domain{
		Type: kind, Name: m.DomainName(), UUID: m.UUID,
		Metadata: &libvirtxml.DomainMetadata{XML: metadata},
		Memory:   &libvirtxml.DomainMemory{Value: uint(m.Size.Memory / fleet.KiB), Unit: "KiB"},
		VCPU:     &libvirtxml.DomainVCPU{Value: uint(max(m.Size.CPU/fleet.Core, 1))},
		OS:       &libvirtxml.DomainOS{Type: &libvirtxml.DomainOSType{Type: "hvm"}},
		Features: &libvirtxml.DomainFeatureList{ACPI: new(libvirtxml.DomainFeature)},
		Devices:  devicesXML(m),
	}
	if kind == "kvm" {
		d.CPU = &libvirtxml.DomainCPU{Mode: "host-model"}
	}
	if image := m.Layout()[0].Image; image != nil && image.Kernel != "" {
		d.OS.Kernel, d.OS.Cmdline = m.Path(hypervisor.ImageFile(image.Kernel)), image.Cmdline
		if image.Initrd != "" {
			d.OS.Initrd = m.Path(hypervisor.ImageFile(image.Initrd))
		}
	} else {
		d.OS.BootDevices = []libvirtxml.DomainBootDevice{{Dev: "hd"}}
		d.Devices.Videos = []libvirtxml.DomainVideo{{Model: libvirtxml.DomainVideoModel{Type: "vga"}}} // some boot loaders need one
	}
	return d.Marshal()
}

// rehome turns the XML of a guest that is running on another node into that of the same machine on this one.
func rehome(text string, m hypervisor.Machine) (string, error) {
	var d libvirtxml.Domain
	if err := d.Unmarshal(text); err != nil {
		return "", fmt.Errorf("read the source's definition: %w", err)
	}
	if d.UUID != m.UUID || d.OS == nil || d.Devices == nil {
		return "", fmt.Errorf("the source's definition is not that of %s", m.Name)
	}
	move := func(path *string) {
		if *path != "" {
			*path = m.Path(filepath.Base(*path))
		}
	}
	move(&d.OS.Kernel)
	move(&d.OS.Initrd)
	for i, disk := range d.Devices.Disks {
		if disk.Source == nil || disk.Source.File == nil {
			return "", fmt.Errorf("%s has a disk that is not a file, and cannot migrate", m.Name)
		}
		move(&disk.Source.File.File)
		d.Devices.Disks[i].BackingStore = nil // libvirt finds it again from the overlay
	}
	moveLog := func(source *libvirtxml.DomainChardevSource) {
		if source != nil && source.File != nil {
			move(&source.File.Path)
		}
	}
	for _, serial := range d.Devices.Serials {
		moveLog(serial.Source)
	}
	for _, console := range d.Devices.Consoles {
		moveLog(console.Source)
	}
	metadata, err := label(m.Guest, namespace)
	if err != nil {
		return "", err
	}
	d.Metadata, d.SecLabel = &libvirtxml.DomainMetadata{XML: metadata}, nil
	return d.Marshal()
}
