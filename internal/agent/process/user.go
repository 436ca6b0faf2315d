package process

import (
	"errors"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"

	"github.com/ostler-fleet/ostler/internal/agent/keeper"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// A runUser is the user that runs have.
type runUser struct {
	name, home string
	account    *keeper.Account // nil if it is the agent's own
}

func lookUpUser(name string) (runUser, error) {
	own := strconv.Itoa(os.Geteuid())
	if name == "" {
		if u, err := user.LookupId(own); err == nil {
			return runUser{name: u.Username}, nil
		}
		return runUser{name: own}, nil // in a container, a user need not have a name
	}
	u, err := user.Lookup(name)
	if err != nil {
		u, _ = user.LookupId(name)
	}
	switch {
	case u == nil:
		return runUser{}, fleet.Refuse(fleet.Invalid, "cannot run jobs as %q: %v", name, err).
			Try("name a user in /etc/passwd, or add one: useradd --system %s", name)
	case u.Uid == own:
		return runUser{name: u.Username}, nil
	case own != "0":
		return runUser{}, fleet.Refuse(fleet.Forbidden, "cannot run jobs as %s: only root may run them as another user", name).
			Try("start the agent as root or as %s, or leave out --run-as", name)
	}
	groups, err := u.GroupIds()
	var ids []uint32
	for _, id := range append([]string{u.Uid, u.Gid}, groups...) {
		n, bad := strconv.ParseUint(id, 10, 32)
		ids, err = append(ids, uint32(n)), errors.Join(err, bad)
	}
	if err != nil {
		return runUser{}, fleet.Refuse(fleet.Invalid, "cannot read the groups of %s: %v", name, err).Try("check /etc/passwd and /etc/group")
	}
	return runUser{name: u.Username, home: u.HomeDir, account: &keeper.Account{UID: ids[0], GID: ids[1], Groups: ids[2:]}}, nil
}

// env returns the little of the agent's environment that runs get, since the
// rest may hold credentials. Of two with one name, the later wins.
func (u runUser) env(agent []string) []string {
	env := []string{"PATH=" + defaultPath}
	for _, pair := range agent {
		name, _, _ := strings.Cut(pair, "=")
		if slices.Contains([]string{"PATH", "HOME", "USER", "LOGNAME", "LANG", "TZ"}, name) || strings.HasPrefix(name, "LC_") {
			env = append(env, pair)
		}
	}
	if u.account != nil {
		env = append(env, "HOME="+u.home, "USER="+u.name, "LOGNAME="+u.name)
	}
	return env
}
