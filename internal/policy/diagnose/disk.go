package diagnose

import "github.com/ostler-fleet/ostler/internal/fleet"

const (
	// diskFull is where an agent starts to throw failed runs' folders away.
	diskFull = 64 * fleet.MiB
	diskLow  = fleet.GiB
	// diskAmple is enough, however small a share of its disk it is.
	diskAmple = 20 * fleet.GiB
	inodesLow = 1000
)

// A Medium is the sort of file system that a folder is on.
type Medium int

// The media.
const (
	Local Medium = iota
	Memory
	Network
)

// A Disk is the file system under a server's home or an agent's folder.
type Disk struct {
	Path    string
	OfAgent bool
	SQLite  bool   // the folder has a SQLite database
	Unseen  string // why nothing more is known

	Size, Free         fleet.Bytes
	Inodes, FreeInodes uint64 // no inodes, if the file system makes them as it needs them
	Medium             Medium
	ReadOnly, NoExec   bool
}

func judgeDisks(disks []Disk) (findings []Finding) {
	for _, d := range disks {
		findings = append(findings, judgeDisk(d))
	}
	if findings == nil {
		return []Finding{found(Skipped, "there is no home for a server, and no agent's folder").try("set OSTLER_HOME, or give --dir")}
	}
	return findings
}

func judgeDisk(d Disk) Finding {
	what, move := "the server's home "+d.Path, "put OSTLER_HOME on"
	free := "free some room, or shorten retention.history"
	if d.OfAgent {
		what, move, free = "the agent's folder "+d.Path, "put --dir on", "free some room, or shorten retention.scratch and retention.output"
	}
	switch {
	case d.Unseen != "":
		return found(Failed, "%s cannot be looked at: %s", what, d.Unseen).try("check its path, and that you may reach it")
	case d.ReadOnly:
		return found(Failed, "%s is on a read-only file system", what).try("look in dmesg for a disk's errors, and mount it for writing")
	case d.Free < diskFull:
		return found(Failed, "%s is on a full disk, with %s free", what, d.Free).try("%s", free)
	case d.Inodes > 0 && d.FreeInodes == 0:
		return found(Failed, "%s is on a disk that has no inode left", what).try("%s", free)
	case d.SQLite && d.Medium == Network:
		return found(Failed, "%s is on a network file system, where SQLite's log is not safe", what).try("%s a local disk, or use PostgreSQL", move)
	case d.Free < diskLow || d.Free < diskAmple && d.Free < d.Size/20:
		return found(Warning, "%s has only %s free of %s", what, d.Free, d.Size).try("%s", free)
	case d.Inodes > 0 && d.FreeInodes < inodesLow:
		return found(Warning, "%s has only %d inodes free", what, d.FreeInodes).try("%s", free)
	case d.Medium == Memory:
		return found(Warning, "%s is in memory, so a reboot loses it", what).try("%s a disk", move)
	case d.OfAgent && d.NoExec:
		return found(Warning, "%s is mounted noexec, so jobs cannot run programs that they bring or build", what).try("%s a file system without noexec", move)
	}
	return found(OK, "%s has %s free", what, d.Free)
}
