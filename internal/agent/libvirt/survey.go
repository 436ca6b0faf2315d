package libvirt

import (
	"cmp"
	"context"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"slices"

	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/ostler-fleet/ostler/internal/agent/hypervisor"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A description is the little that a survey needs of a domain's XML, so that nothing else in someone's domain can spoil it.
type description struct {
	UUID   string `xml:"uuid"`
	Memory int64  `xml:"memory"` // libvirt always answers in KiB
	CPUs   int64  `xml:"vcpu"`
	Labels struct {
		Guest string `xml:"https://github.com/ostler-fleet/ostler guest"`
	} `xml:"metadata"`
	Kernel string `xml:"os>kernel"`
	Initrd string `xml:"os>initrd"`
	Disks  []struct {
		layer
		Device   string    `xml:"device,attr"`
		ReadOnly *struct{} `xml:"readonly"`
		Driver   struct {
			Type string `xml:"type,attr"`
		} `xml:"driver"`
		Target struct {
			Dev string `xml:"dev,attr"`
		} `xml:"target"`
	} `xml:"devices>disk"`
	Serials []layer `xml:"devices>serial"`
}

// A layer is a file that a device uses, with any beneath it.
type layer struct {
	Source struct {
		File string `xml:"file,attr"`
		Dev  string `xml:"dev,attr"`
		Path string `xml:"path,attr"`
	} `xml:"source"`
	Backing *layer `xml:"backingStore"`
}

func (l *layer) path() string { return cmp.Or(l.Source.File, l.Source.Dev, l.Source.Path) }

func (desc *description) files() []string {
	files := []string{desc.Kernel, desc.Initrd}
	for _, disk := range desc.Disks {
		for l := &disk.layer; l != nil; l = l.Backing {
			files = append(files, l.path())
		}
	}
	for _, serial := range desc.Serials {
		files = append(files, serial.path())
	}
	return slices.DeleteFunc(files, func(path string) bool { return path == "" })
}

// guest returns nil for a clone, which has its original's metadata.
func (desc *description) guest() *fleet.Guest {
	var g fleet.Guest
	if json.Unmarshal([]byte(desc.Labels.Guest), &g) != nil || g.UUID != desc.UUID {
		return nil
	}
	return &g
}

func (c client) describe(dom golibvirt.Domain, flags golibvirt.DomainXMLFlags) (desc description, err error) {
	text, err := c.DomainGetXMLDesc(dom, flags)
	if err != nil {
		return desc, err
	}
	if err := xml.Unmarshal([]byte(text), &desc); err != nil {
		return desc, fmt.Errorf("read the definition of %s: %w", dom.Name, err)
	}
	return desc, nil
}

func (c client) power(dom golibvirt.Domain) (fleet.PowerState, error) {
	state, reason, err := c.DomainGetState(dom, 0)
	switch golibvirt.DomainState(state) {
	case golibvirt.DomainPaused, golibvirt.DomainPmsuspended, golibvirt.DomainCrashed: // each still has its process
		return fleet.PowerPaused, err
	case golibvirt.DomainShutoff:
	default:
		return fleet.PowerRunning, err
	}
	saved, err := c.DomainHasManagedSaveImage(dom, 0)
	return shutOff(golibvirt.DomainShutoffReason(reason), saved != 0), err
}

// shutOff is the power state of a domain that has no process.
func shutOff(reason golibvirt.DomainShutoffReason, saved bool) fleet.PowerState {
	switch {
	case saved:
		return fleet.PowerSuspended
	case reason == golibvirt.DomainShutoffCrashed,
		reason == golibvirt.DomainShutoffDaemon: // a restarted libvirt lost its QEMU while attaching to it
		return fleet.PowerCrashed
	default:
		return fleet.PowerShutdown
	}
}

func (c client) inspect(dom golibvirt.Domain) (i hypervisor.Inspection, err error) {
	if i.Power, err = c.power(dom); err != nil {
		return i, err
	}
	persistent, err := c.DomainIsPersistent(dom)
	if err != nil {
		return i, err
	}
	desc, err := c.describe(dom, 0)
	if err != nil {
		return i, err
	}
	i.UUID, i.Name, i.Transient, i.Files = desc.UUID, dom.Name, persistent == 0, desc.files()
	i.Size = fleet.Resources{CPU: fleet.CPU(desc.CPUs) * fleet.Core, Memory: fleet.Bytes(desc.Memory) * fleet.KiB}
	for _, disk := range desc.Disks {
		if disk.Device == "disk" && disk.ReadOnly == nil {
			i.Drives = append(i.Drives, hypervisor.Drive{Target: disk.Target.Dev, Path: disk.path(), Format: cmp.Or(disk.Driver.Type, "raw")})
		}
	}
	if !i.Transient && i.Power.Active() {
		desc, err = c.describe(dom, golibvirt.DomainXMLInactive)
		i.Files = append(i.Files, desc.files()...)
	}
	i.Guest = desc.guest()
	return i, err
}

func (d *driver) Inspect(_ context.Context, uuid string) (i hypervisor.Inspection, err error) {
	err = d.with(uuid, func(dom golibvirt.Domain) (err error) { i, err = d.inspect(dom); return err })
	if golibvirt.IsNotFound(err) {
		return hypervisor.Inspection{Domain: fleet.Domain{UUID: uuid, Power: fleet.PowerNone}}, nil
	}
	return i, err
}

func (d *driver) List(context.Context) (domains []fleet.Domain, err error) {
	all, _, err := d.ConnectListAllDomains(1, 0)
	if err != nil {
		return nil, fmt.Errorf("list libvirt's domains: %w", err)
	}
	for _, dom := range all {
		switch i, err := d.inspect(dom); {
		case err == nil:
			domains = append(domains, i.Domain)
		case !golibvirt.IsNotFound(err):
			return nil, fmt.Errorf("inspect the domain %s: %w", dom.Name, err)
		}
	}
	slices.SortFunc(domains, func(a, b fleet.Domain) int { return cmp.Compare(a.UUID, b.UUID) })
	return domains, nil
}
