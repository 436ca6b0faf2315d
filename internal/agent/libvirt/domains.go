package libvirt

import (
	"context"
	"fmt"

	golibvirt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/ostler-fleet/ostler/internal/agent/hypervisor"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/lazy"
)

func (d *driver) Define(_ context.Context, m hypervisor.Machine) error {
	text, err := domainXML(m)
	if err == nil {
		_, err = d.DomainDefineXML(text)
	}
	return err
}

func (d *driver) Label(_ context.Context, guest fleet.Guest) error {
	element, err := label(guest, "")
	if err != nil {
		return err
	}
	return d.with(guest.UUID, func(dom golibvirt.Domain) error {
		persistent, err := d.DomainIsPersistent(dom)
		if err != nil {
			return err
		}
		definition := golibvirt.DomainAffectLive
		if persistent != 0 {
			definition = golibvirt.DomainAffectConfig
		}
		return d.DomainSetMetadata(dom, int32(golibvirt.DomainMetadataElement), []string{element}, []string{"ostler"}, []string{namespace}, definition)
	})
}

func (d *driver) Undefine(_ context.Context, uuid string) error {
	const flags = golibvirt.DomainUndefineManagedSave | golibvirt.DomainUndefineSnapshotsMetadata |
		golibvirt.DomainUndefineCheckpointsMetadata | golibvirt.DomainUndefineKeepNvram
	return d.with(uuid, func(dom golibvirt.Domain) error { return d.DomainUndefineFlags(dom, flags) })
}

// noBridge matches what libvirt, and QEMU's helper for a user's session, say when there is none.
var noBridge = lazy.Regexp("(?:Cannot get interface MTU on '|failed to get mtu of bridge `)([^']+)': No such device")

func explainBridge(err error) error {
	if err == nil {
		return nil
	}
	if found := noBridge().FindStringSubmatch(err.Error()); found != nil {
		return fmt.Errorf("the bridge %s is missing on this node: %w", found[1], err)
	}
	return err
}

func (d *driver) Start(ctx context.Context, uuid string) error {
	return explainBridge(d.apart(ctx, uuid, client.DomainCreate))
}

func (d *driver) Pause(_ context.Context, uuid string) error { return d.with(uuid, d.DomainSuspend) }

func (d *driver) Resume(_ context.Context, uuid string) error { return d.with(uuid, d.DomainResume) }

func (d *driver) Shutdown(_ context.Context, uuid string) error {
	return d.with(uuid, d.DomainShutdown)
}

func (d *driver) Destroy(_ context.Context, uuid string) error { return d.with(uuid, d.DomainDestroy) }

func (d *driver) Save(ctx context.Context, uuid string) error {
	return d.apart(ctx, uuid, func(c client, dom golibvirt.Domain) error {
		return c.abortable(ctx, dom, func() error { return c.DomainManagedSave(dom, 0) })
	})
}

func (d *driver) DiscardSave(_ context.Context, uuid string) error {
	return d.with(uuid, func(dom golibvirt.Domain) error { return d.DomainManagedSaveRemove(dom, 0) })
}

func (d *driver) Attach(_ context.Context, m hypervisor.Machine, disk fleet.Disk) error {
	text, err := new(guestDiskXML(m, disk)).Marshal()
	if err != nil {
		return err
	}
	return d.with(m.UUID, func(dom golibvirt.Domain) error {
		return d.DomainAttachDeviceFlags(dom, text, uint32(golibvirt.DomainAffectLive))
	})
}

// Detach goes by the disk's alias, since libvirt then does not wait for the guest.
func (d *driver) Detach(_ context.Context, uuid, target string) error {
	return d.with(uuid, func(dom golibvirt.Domain) error {
		text, err := d.DomainGetXMLDesc(dom, 0)
		if err != nil {
			return err
		}
		var live libvirtxml.Domain
		if err := live.Unmarshal(text); err != nil || live.Devices == nil {
			return err
		}
		for _, disk := range live.Devices.Disks {
			if disk.Target != nil && disk.Target.Dev == target && disk.Alias != nil {
				return d.DomainDetachDeviceAlias(dom, disk.Alias.Name, uint32(golibvirt.DomainAffectLive))
			}
		}
		return nil
	})
}
