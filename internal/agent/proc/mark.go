package proc

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// A Mark says which keeper and which of its runs a process belongs to.
//
// It is carried as the soft limit on file locks, which Linux stores and
// inherits but has not enforced since 2.4. So it survives setsid, a double
// fork, an emptied environment and closed descriptors; it needs no privilege;
// it is there from the instant of the fork, with nothing written to disk; and
// it cannot be left over from an earlier holder of an id, or an earlier boot.
type Mark uint64

const serialBits = 20

// KeeperMark returns the mark that the marks of a keeper's runs are made from.
func KeeperMark(id string) Mark {
	sum := sha256.Sum256([]byte(id))
	// The top bits, 01, set it far from any real limit and from infinity.
	return Mark(binary.BigEndian.Uint64(sum[:])>>2 | 1<<62).Keeper()
}

// Keeper returns the part of the mark that names the keeper.
func (m Mark) Keeper() Mark { return m >> serialBits << serialBits }

// Next returns the same keeper's next mark. In time they come round again.
func (m Mark) Next() Mark { return m.Keeper() | (m+1)&(1<<serialBits-1) }

// MarkOf returns a process's mark, which means nothing if it was never given one.
func MarkOf(pid int) Mark {
	// Unlike prlimit, this file answers for another user's process too.
	p, err := procfs.NewProc(pid)
	if err != nil {
		return 0
	}
	limits, _ := p.Limits()
	return Mark(limits.FileLocks)
}

// Lend calls fork, and the children that it starts bear the mark. The caller
// must start no other child meanwhile. Where a hard limit on file locks
// forbids the mark, the children go unmarked.
func (m Mark) Lend(fork func()) {
	var own unix.Rlimit
	if unix.Prlimit(0, unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: uint64(m), Max: unix.RLIM_INFINITY}, &own) == nil {
		defer func() { _ = unix.Prlimit(0, unix.RLIMIT_LOCKS, &own, nil) }()
	}
	fork()
}
