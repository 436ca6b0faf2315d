package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/ostler-fleet/ostler/internal/agent/cgroup"
	"github.com/ostler-fleet/ostler/internal/agent/keeper"
	"github.com/ostler-fleet/ostler/internal/agent/libvirt"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/diagnose"
)

// cgroupsOf looks at a keeper's place, or with none at this process's.
func cgroupsOf(k *keeper.Sighting) diagnose.Cgroups {
	place, err := cgroup.Find("")
	if err != nil {
		return diagnose.Cgroups{Missing: cmp.Or(errors.Unwrap(err), err).Error()} // without its remedy
	}
	uid := os.Geteuid()
	if k != nil {
		place, uid = k.Cgroups, k.UID
	}
	var system unix.Utsname
	_ = unix.Uname(&system) // it cannot fail
	c := place.Inspect(uid)
	return diagnose.Cgroups{
		Keeper: k != nil, Version: place.Version, Dir: place.Dir, Kernel: unix.ByteSliceToString(system.Release[:]),
		KernelHasMemory: c.KernelHasMemory, HasMemory: c.HasMemory, Limiting: c.Limiting, Writable: c.Writable, Shared: c.Shared,
	}
}

// synchronised goes by the kernel's bound on its error, as timedatectl does: some daemons leave the flag for it unset.
func synchronised() *bool {
	const unbounded = 16_000_000 // microseconds
	var clock unix.Timex
	if _, err := unix.Adjtimex(&clock); err != nil {
		return nil
	}
	return new(clock.Maxerror < unbounded)
}

// diskOf looks at where a folder is, or would be made.
func diskOf(path string) diagnose.Disk {
	var st unix.Statfs_t
	err := unix.Statfs(path, &st)
	for above := path; errors.Is(err, fs.ErrNotExist) && above != filepath.Dir(above); {
		above = filepath.Dir(above)
		err = unix.Statfs(above, &st)
	}
	if err != nil {
		return diagnose.Disk{Path: path, Unseen: err.Error()}
	}
	d := diagnose.Disk{
		Path: path, Size: fleet.Bytes(st.Blocks) * fleet.Bytes(st.Frsize), Free: fleet.Bytes(st.Bavail) * fleet.Bytes(st.Frsize),
		Inodes: st.Files, FreeInodes: st.Ffree, ReadOnly: st.Flags&unix.ST_RDONLY != 0, NoExec: st.Flags&unix.ST_NOEXEC != 0,
	}
	switch uint32(st.Type) {
	case unix.TMPFS_MAGIC, unix.RAMFS_MAGIC:
		d.Medium = diagnose.Memory
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.CEPH_SUPER_MAGIC:
		d.Medium = diagnose.Network
	}
	return d
}

// keysIn leaves out the files that are not there.
func keysIn(paths ...string) (keys []diagnose.Key) {
	for _, path := range paths {
		file, err := os.Stat(path)
		if folder, above := os.Stat(filepath.Dir(path)); err == nil && above == nil {
			keys = append(keys, diagnose.Key{Path: path, Exposed: file.Mode()&0o004 != 0 && folder.Mode()&0o001 != 0})
		}
	}
	return keys
}

func libvirtAt(ctx context.Context, uri string) *diagnose.Libvirt {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	domains, err := countDomains(ctx, uri)
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("libvirt at %s did not answer within %s", uri, patience)
	}
	_, missing := exec.LookPath("qemu-img")
	return &diagnose.Libvirt{URI: uri, Trouble: troubleOf(err), Denied: errors.Is(err, fs.ErrPermission), Domains: domains, QemuImg: missing == nil, KVM: libvirt.HasKVM()}
}

func countDomains(ctx context.Context, uri string) (int, error) {
	endpoint, err := libvirt.ParseURI(uri)
	if err != nil {
		return 0, err
	}
	driver, err := endpoint.Connect(ctx)
	if err != nil {
		return 0, err
	}
	defer driver.Close()
	defer context.AfterFunc(ctx, driver.Close)()
	domains, err := driver.List(ctx)
	return len(domains), err
}
