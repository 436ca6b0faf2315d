package blob

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ostler-fleet/ostler/internal/lazy"
)

var sumSyntax = lazy.Regexp(`^[0-9a-f]{64}$`)

// A Cache keeps a node's copies of the server's files. Guests and runs have hard links to
// them, so the file system counts their users and notes when the last one left.
type Cache struct {
	dir string

	mu     sync.Mutex
	claims map[string]chan struct{} // by checksum, each closed when its holder is done
}

// OpenCache returns the cache in a folder, which it makes if need be.
func OpenCache(dir string) (*Cache, error) {
	if err := os.MkdirAll(filepath.Dir(dir), 0o711); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if !sumSyntax().MatchString(e.Name()) { // a crash left it half written
			err = errors.Join(err, os.Remove(filepath.Join(dir, e.Name())))
		}
	}
	return &Cache{dir: dir, claims: make(map[string]chan struct{})}, err
}

// Link gives a file a further name. If the cache lacks it, download must first put the whole of it at path, or nothing.
func (c *Cache) Link(ctx context.Context, sum, name string, download func(path string) error) error {
	if _, err := os.Stat(name); err == nil {
		return nil
	}
	release, err := c.claim(ctx, sum)
	if err != nil {
		return err
	}
	defer release()
	path := filepath.Join(c.dir, sum)
	if _, err = os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		err = download(path)
	}
	if err != nil {
		return err
	}
	return os.Link(path, name)
}

// Forget removes a file that has proved to be damaged.
func (c *Cache) Forget(sum string) {
	_ = os.Remove(filepath.Join(c.dir, sum)) // another of its users may have been first
}

// claim waits until nobody else is using an entry, so those that start together share one download.
func (c *Cache) claim(ctx context.Context, sum string) (release func(), err error) {
	for {
		c.mu.Lock()
		held := c.claims[sum]
		if held == nil {
			c.claims[sum] = make(chan struct{})
		}
		c.mu.Unlock()
		if held == nil {
			return func() {
				c.mu.Lock()
				defer c.mu.Unlock()
				close(c.claims[sum])
				delete(c.claims, sum)
			}, nil
		}
		select {
		case <-held:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Evict removes the files that nobody has had since a time, and then the longest idle while there are more than room bytes.
func (c *Cache) Evict(cutoff time.Time, room int64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	type file struct {
		path string
		size int64
		left time.Time
	}
	var idle []file
	entries, err := os.ReadDir(c.dir)
	for _, e := range entries {
		var stat unix.Stat_t
		path := filepath.Join(c.dir, e.Name())
		if !sumSyntax().MatchString(e.Name()) || unix.Stat(path, &stat) != nil {
			continue
		}
		if room -= stat.Size; stat.Nlink == 1 && c.claims[e.Name()] == nil {
			idle = append(idle, file{path, stat.Size, time.Unix(stat.Ctim.Unix())})
		}
	}
	slices.SortFunc(idle, func(a, b file) int { return a.left.Compare(b.left) })
	for _, f := range idle {
		if room < 0 || f.left.Before(cutoff) {
			room, err = room+f.size, errors.Join(err, os.Remove(f.path))
		}
	}
	return err
}
