package process

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"

	"github.com/ostler-fleet/ostler/internal/agent/keeper"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A site is the back end's folders, and what its runs are given.
type site struct {
	host         keeper.Host
	keepers      string
	scratchRoots []string // the one in the back end's folder, then the one elsewhere if there is one
}

func makeSite(cfg Config, u runUser) (site, error) {
	s := site{
		host: keeper.Host{
			Env:     u.env(os.Environ()),
			OwnEnv:  runUser{}.env(os.Environ()),
			Account: u.account,
			Scratch: filepath.Join(cfg.Dir, "scratch"),
			Output:  filepath.Join(cfg.Dir, "output"),
			Inputs:  cfg.Inputs,
			Outputs: cfg.Outputs,
		},
		keepers: filepath.Join(cfg.Dir, "keepers"),
	}
	err := os.MkdirAll(cfg.Dir, 0o711)
	if err == nil {
		err = errors.Join(os.Chmod(cfg.Dir, 0o711), os.MkdirAll(s.keepers, 0o700), os.MkdirAll(s.host.Output, 0o700), keeper.MakeScratchRoot(s.host.Scratch))
	}
	if err != nil {
		return site{}, fleet.Refuse(fleet.Unavailable, "cannot make the agent's folders: %v", err).
			Try("give the agent a folder that its user owns, on a disk with room")
	}
	s.scratchRoots = []string{s.host.Scratch}

	link := filepath.Join(cfg.Dir, "elsewhere")
	elsewhere, err := os.Readlink(link)
	usable := err == nil && keeper.MakeScratchRoot(elsewhere) == nil
	if u.account != nil && u.account.Enter(s.host.Scratch) != nil {
		if !usable || u.account.Enter(elsewhere) != nil {
			if elsewhere, err = makeElsewhere(link, u.account); err != nil {
				return site{}, fleet.Refuse(fleet.Forbidden, "user %s can reach neither %s nor a temporary folder: %v", u.name, cfg.Dir, err).
					Try("give the agent a folder that the user may pass through, such as /var/lib/ostler")
			}
		}
		usable, s.host.Scratch = true, elsewhere
		cfg.Log.Info("runs cannot reach the agent's folder, so their scratch folders are elsewhere", "user", u.name, "folder", elsewhere)
	}
	if usable {
		s.scratchRoots = append(s.scratchRoots, elsewhere)
	}
	s.host.Data = dataRoot(cfg.Dir, s.host.Scratch == s.scratchRoots[0])
	return s, nil
}

// dataRoot returns where instances' data is kept. Once that is elsewhere it
// stays there, and on a disk that nothing cleans. The keeper makes the folder when it is needed.
func dataRoot(dir string, reachable bool) string {
	own, link := filepath.Join(dir, "data"), filepath.Join(dir, "data-elsewhere")
	if _, err := os.Stat(own); err != nil && !reachable {
		_ = os.Symlink("/var/lib/ostler-data-"+rand.Text(), link) // one that is there stands
	}
	if elsewhere, err := os.Readlink(link); err == nil {
		return elsewhere
	}
	return own
}

// makeElsewhere makes a place for scratch folders that the account can reach.
// The link comes first, so that no crash leaves a folder that nothing names.
func makeElsewhere(link string, a *keeper.Account) (dir string, err error) {
	for _, temp := range []string{os.TempDir(), "/tmp", "/var/tmp"} {
		if dir, err = filepath.Abs(filepath.Join(temp, "ostler-scratch-"+rand.Text())); err != nil {
			continue
		}
		_ = os.Remove(link)
		if err = errors.Join(os.Symlink(dir, link), keeper.MakeScratchRoot(dir), a.Enter(dir)); err == nil {
			return dir, nil
		}
		_ = os.Remove(dir)
	}
	return "", err
}

func (s site) keeper(id string) keeper.Folder { return keeper.Folder(filepath.Join(s.keepers, id)) }

// tidy removes the folder elsewhere if it is empty. It is made again when needed.
func (s site) tidy() {
	for _, root := range s.scratchRoots[1:] {
		_ = os.Remove(root)
	}
}
