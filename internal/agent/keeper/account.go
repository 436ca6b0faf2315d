package keeper

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// An Account is a user that runs have instead of the keeper's own.
type Account struct {
	UID    uint32   `json:"uid"`
	GID    uint32   `json:"gid"`
	Groups []uint32 `json:"groups"`
}

func (a *Account) credential() *syscall.Credential {
	if a == nil {
		return nil
	}
	return &syscall.Credential{Uid: a.UID, Gid: a.GID, Groups: a.Groups}
}

func (a *Account) give(fd int) error { return syscall.Fchown(fd, int(a.UID), int(a.GID)) }

// Enter returns the reason, if any, that the account cannot work in a folder
// that exists. It tries, since only the kernel knows of every rule.
func (a *Account) Enter(dir string) error {
	// No program has an empty name, so ENOENT means that all before the exec worked.
	_, err := syscall.ForkExec("", nil, &syscall.ProcAttr{Dir: dir, Sys: &syscall.SysProcAttr{Credential: a.credential()}})
	if errors.Is(err, syscall.ENOENT) {
		return nil
	}
	return err
}

// MakeScratchRoot makes the folder that holds scratch folders, which others may
// pass through but not list or change. As it may lie where anyone can write,
// one that is there already must prove to be ours.
func MakeScratchRoot(dir string) error {
	if err := os.Mkdir(dir, 0o711); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	info, err := os.Lstat(dir)
	switch {
	case err != nil:
		return err
	case !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid():
		return fmt.Errorf("%s is not a folder of the agent's own", dir)
	case info.Mode().Perm() != 0o711:
		return os.Chmod(dir, 0o711)
	}
	return nil
}

func makeScratch(dir string, shared bool) error {
	if shared { // something may have cleaned the temporary folder since the agent started
		if err := MakeScratchRoot(filepath.Dir(dir)); err != nil {
			return err
		}
	}
	return os.Mkdir(dir, 0o700)
}

// giveTree gives the account a folder and all that is in it. The folder goes
// last, so that the account's other processes can change nothing meanwhile.
func (a *Account) giveTree(dir string) error {
	if a == nil {
		return nil
	}
	if err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || path == dir {
			return err
		}
		return os.Lchown(path, int(a.UID), int(a.GID))
	}); err != nil {
		return err
	}
	return os.Lchown(dir, int(a.UID), int(a.GID))
}
