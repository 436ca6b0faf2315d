package hypervisor

import (
	"context"
	"io"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A Driver is one connection to libvirt, with the programs that work on disks.
// Its methods are as strict as libvirt's own: it is the Host that makes them safe to repeat.
type Driver interface {
	Domains
	Disks
	// Changes tells that a domain may have changed. It is closed when the connection is lost.
	Changes() <-chan struct{}
	// Close ends the connection, its migrations and all that waits for either. It may be called again.
	Close()
}

// Domains is the part of a Driver that is libvirt.
type Domains interface {
	List(ctx context.Context) ([]fleet.Domain, error)
	// Inspect returns a domain whose power is PowerNone if there is none.
	Inspect(ctx context.Context, uuid string) (Inspection, error)

	Define(ctx context.Context, m Machine) error
	// Label writes a guest into the metadata of a domain that someone else defined.
	Label(ctx context.Context, guest fleet.Guest) error
	// Undefine removes the persistent definition, and any managed save.
	Undefine(ctx context.Context, uuid string) error

	Start(ctx context.Context, uuid string) error
	Pause(ctx context.Context, uuid string) error
	Resume(ctx context.Context, uuid string) error
	// Shutdown presses the power button, which a guest may ignore.
	Shutdown(ctx context.Context, uuid string) error
	Destroy(ctx context.Context, uuid string) error
	Save(ctx context.Context, uuid string) error
	DiscardSave(ctx context.Context, uuid string) error

	// Attach and Detach change only the live domain. A guest may not have let go of the disk when Detach returns.
	Attach(ctx context.Context, m Machine, disk fleet.Disk) error
	Detach(ctx context.Context, uuid, target string) error
	// Backup copies a disk of an active domain to a new file that needs no other.
	Backup(ctx context.Context, uuid, target, path string) error

	// EndJobs returns once libvirt is doing nothing to a domain, if there is one.
	EndJobs(ctx context.Context, m Machine) error
	// Migrate opens one end of a live migration.
	Migrate(ctx context.Context, m Machine, paused bool, tunnel Tunnel) (Migration, error)
}

// Disks is the part of a Driver that writes disks. All are qcow2, unless a format is given.
type Disks interface {
	// CreateDisk makes an overlay on an image in the same folder, or with none an empty disk.
	CreateDisk(ctx context.Context, path string, size fleet.Bytes, image *fleet.Image) error
	// CheckDisk refuses a file that is not of its format, or that refers to any file but the image.
	CheckDisk(ctx context.Context, path, format string, image *fleet.Image) error
	// GrowDisk leaves a disk that is large enough as it is.
	GrowDisk(ctx context.Context, path string, size fleet.Bytes) error
	// FlattenDisk copies a disk that is not in use to a file that needs no other.
	FlattenDisk(ctx context.Context, from Drive, path string) error
	WriteSeed(path string, guest fleet.Guest) error
}

// An Inspection is a domain with the files that it uses.
type Inspection struct {
	fleet.Domain
	// Drives are those of the live definition if the domain is active, and otherwise of the persistent one.
	Drives []Drive
	// Files are the paths that either definition names.
	Files []string
}

// A Drive is a disk as a domain has it.
type Drive struct {
	Target string
	Path   string
	Format string
}

// A Migration is one end of a live migration, on a connection of its own.
// The source takes Begin, Perform and Confirm, and the destination the others.
type Migration interface {
	Begin(ctx context.Context) (fleet.Baton, error)
	Prepare(ctx context.Context, baton fleet.Baton) (fleet.Baton, error)
	Perform(ctx context.Context, baton fleet.Baton) (fleet.Baton, error)
	Finish(ctx context.Context, baton fleet.Baton) (fleet.Baton, error)
	Confirm(ctx context.Context, baton fleet.Baton) error
	// Close gives up whatever has not been finished. It may be called again.
	Close()
}

// A Tunnel opens a stream to the other end of a migration, and waits until that end has opened it too.
type Tunnel func(ctx context.Context, stream string) (io.ReadWriteCloser, error)

// A Transport reaches the server, and other hypervisors by way of it.
type Transport interface {
	// Get opens a file that a call names.
	Get(ctx context.Context, call, sum string) (io.ReadCloser, error)
	// Put sends the file that a call exports, and returns the checksum of what the server stored.
	Put(ctx context.Context, call string, file io.Reader) (sum string, err error)
	// Dial and Accept each wait for the other, and then return the two ends of a stream, which lasts
	// no longer than ctx. An operation may have many streams of one name.
	Dial(ctx context.Context, operation, stream string) (io.ReadWriteCloser, error)
	Accept(ctx context.Context, operation, stream string) (io.ReadWriteCloser, error)
}
