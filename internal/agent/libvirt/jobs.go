package libvirt

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	golibvirt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/ostler-fleet/ostler/internal/agent/hypervisor"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

const (
	// glance is how often a job is looked at, since libvirt has no event for the end of every kind.
	glance = 50 * time.Millisecond
	// abortTimeout is how long a job may take to end once it has been told to.
	abortTimeout = 2 * time.Minute
)

// abortable makes a request that lasts as long as its job, and aborts that job if ctx ends.
func (c client) abortable(ctx context.Context, dom golibvirt.Domain, request func() error) error {
	var aborting sync.WaitGroup
	defer aborting.Wait() // or it might abort the next
	answered := make(chan struct{})
	defer close(answered)
	aborting.Go(func() {
		select {
		case <-answered:
			return
		case <-ctx.Done():
		}
		for {
			_ = c.DomainAbortJob(dom) // it may not have begun yet
			select {
			case <-answered:
				return
			case <-time.After(glance):
			}
		}
	})
	return request()
}

// until waits for a condition.
func until(ctx context.Context, holds func() (bool, error)) error {
	for {
		if done, err := holds(); done || err != nil {
			return err
		}
		select {
		case <-time.After(glance):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// idle reports whether libvirt has finished with a domain.
func (c client) idle(dom golibvirt.Domain) (bool, error) {
	kind, _, err := c.DomainGetJobStats(dom, 0)
	switch {
	case err == nil:
		return golibvirt.DomainJobType(kind) == golibvirt.DomainJobNone, nil
	case hasCode(err, golibvirt.ErrOperationUnsupported), hasCode(err, golibvirt.ErrOperationTimeout):
		return false, nil // it is migrating in, or too busy to say
	case golibvirt.IsNotFound(err):
		return true, nil
	}
	// It is not running, or has died while it was asked. A transient one is then about to vanish.
	switch i, unknown := c.inspect(dom); {
	case golibvirt.IsNotFound(unknown):
		return true, nil
	case unknown != nil:
		return false, unknown
	default:
		return i.Power != fleet.PowerNone && !i.Transient && !i.Power.Active(), nil
	}
}

func (c client) endJobs(ctx context.Context, dom golibvirt.Domain) error {
	ctx, cancel := context.WithTimeoutCause(ctx, abortTimeout, fmt.Errorf("libvirt's job on %s will not end; see: virsh domjobinfo %[1]s", dom.Name))
	defer cancel()
	return until(ctx, func() (bool, error) {
		idle, err := c.idle(dom)
		if !idle && err == nil {
			_ = c.DomainAbortJob(dom) // some cannot be aborted, and end with the connection that began them
		}
		return idle, err
	})
}

func (d *driver) EndJobs(ctx context.Context, m hypervisor.Machine) error {
	err := d.with(m.UUID, func(dom golibvirt.Domain) error { return d.endJobs(ctx, dom) })
	if golibvirt.IsNotFound(err) {
		err = nil
	}
	return errors.Join(err, removeSockets(m))
}

func (d *driver) Backup(ctx context.Context, uuid, target, path string) error {
	backup := libvirtxml.DomainBackup{Push: &libvirtxml.DomainBackupPush{Disks: &libvirtxml.DomainBackupPushDisks{Disks: []libvirtxml.DomainBackupPushDisk{{
		Name: target, Backup: "yes",
		Driver: &libvirtxml.DomainBackupDiskDriver{Type: "qcow2"},
		Target: &libvirtxml.DomainDiskSource{File: &libvirtxml.DomainDiskSourceFile{File: path}},
	}}}}}
	text, err := backup.Marshal()
	if err != nil {
		return err
	}
	return d.with(uuid, func(dom golibvirt.Domain) error {
		if err := d.endJobs(ctx, dom); err != nil { // a backup outlives the agent that began it
			return err
		}
		if err := d.DomainBackupBegin(dom, text, nil, 0); err != nil {
			return err
		}
		if err := until(ctx, func() (bool, error) { return d.idle(dom) }); err != nil {
			return errors.Join(err, d.endJobs(context.WithoutCancel(ctx), dom))
		}
		kind, stats, err := d.DomainGetJobStats(dom, golibvirt.DomainJobStatsCompleted)
		if err != nil || golibvirt.DomainJobType(kind) == golibvirt.DomainJobCompleted {
			return err
		}
		for _, stat := range stats {
			if stat.Field == golibvirt.DomainJobErrmsg {
				return fmt.Errorf("the backup of %s failed: %v", target, stat.Value.I)
			}
		}
		return fmt.Errorf("the backup of %s was cut short", target)
	})
}
