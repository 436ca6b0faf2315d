package archive

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Open opens a file in a folder that a run controls, perhaps as root. So both must be
// the owner's, neither may be a link, and the file must be a plain one.
func Open(dir, name string, owner uint32) (*os.File, error) {
	folder, _, err := openAt(unix.AT_FDCWD, dir, unix.S_IFDIR, owner)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	file, _, err := openAt(int(folder.Fd()), name, unix.S_IFREG, owner)
	return file, err
}

// openAt checks before it opens, since opening a device has effects, and
// afterwards, since another process may have changed the name meanwhile.
func openAt(dir int, name string, kind, owner uint32) (*os.File, unix.Stat_t, error) {
	var st unix.Stat_t
	check := func(err error) error {
		switch {
		case err != nil:
			return err
		case st.Mode&unix.S_IFMT != kind:
			return errors.New("it is a link or a special file, or a file in a folder's place")
		case st.Uid != owner:
			return errors.New("it belongs to another account")
		}
		return nil
	}
	if err := check(unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW)); err != nil {
		return nil, st, err
	}
	fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, st, err
	}
	if err := check(unix.Fstat(fd, &st)); err != nil {
		unix.Close(fd)
		return nil, st, err
	}
	return os.NewFile(uintptr(fd), name), st, nil
}
