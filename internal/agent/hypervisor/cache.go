package hypervisor

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A cache keeps images' files by their checksums. Guests have hard links to
// them, so the file system counts their users and notes when the last one left.
type cache struct {
	dir string

	mu     sync.Mutex
	claims map[string]chan struct{} // by checksum, each closed when its holder is done
}

func openCache(dir string) (*cache, error) {
	if err := os.MkdirAll(filepath.Dir(dir), 0o711); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if !sumSyntax.MatchString(e.Name()) { // a crash left it half written
			err = errors.Join(err, os.Remove(filepath.Join(dir, e.Name())))
		}
	}
	return &cache{dir: dir, claims: make(map[string]chan struct{})}, err
}

// link gives a file a further name, and has download write it first if the cache lacks it.
func (c *cache) link(ctx context.Context, sum, name string, download func(draft string) error) error {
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
		err = replace(ctx, path, download)
	}
	if err != nil {
		return err
	}
	if err := os.Link(path, name); err != nil {
		return err
	}
	return syncPath(filepath.Dir(name))
}

// claim waits until nobody else is using an entry, so guests that boot together share one download.
func (c *cache) claim(ctx context.Context, sum string) (release func(), err error) {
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

// evict removes the files that no guest has had since a time.
func (c *cache) evict(cutoff time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	entries, err := os.ReadDir(c.dir)
	for _, e := range entries {
		var stat unix.Stat_t
		path := filepath.Join(c.dir, e.Name())
		idle := sumSyntax.MatchString(e.Name()) && c.claims[e.Name()] == nil
		if idle && unix.Stat(path, &stat) == nil && stat.Nlink == 1 && time.Unix(stat.Ctim.Unix()).Before(cutoff) {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}
