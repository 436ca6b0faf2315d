package libvirt

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// An Endpoint is a libvirt on this machine.
type Endpoint struct {
	uri     string   // as the daemon is told it
	sockets []string // where it may listen
}

// ParseURI reads a URI such as qemu:///system.
func ParseURI(text string) (Endpoint, error) {
	refuse := func(why string) (Endpoint, error) {
		return Endpoint{}, fleet.Refuse(fleet.Invalid, "%q cannot be libvirt's URI: %s", text, why).
			Try("give --libvirt qemu:///system, qemu:///session or qemu+unix:///system?socket=/PATH")
	}
	u, err := url.Parse(text)
	if err != nil {
		return refuse("it is malformed")
	}
	query, err := url.ParseQuery(u.RawQuery)
	socket := query.Get("socket")
	switch {
	case u.Scheme != "qemu" && u.Scheme != "qemu+unix":
		return refuse("only QEMU over a local socket is supported")
	case u.Host != "":
		return refuse("it names a host, and the agent must be on the hypervisor itself")
	case u.Path != "/system" && u.Path != "/session":
		return refuse("it is for neither /system nor /session")
	case err != nil || len(query) > 1 || len(query) == 1 && !filepath.IsAbs(socket):
		return refuse("its only parameter may be socket, an absolute path")
	case socket != "":
		return Endpoint{"qemu://" + u.Path, []string{socket}}, nil
	}
	dir := "/run"
	if u.Path == "/session" {
		cache, _ := os.UserCacheDir() // with neither, no socket is found
		dir = cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), cache)
	}
	return Endpoint{"qemu://" + u.Path, []string{filepath.Join(dir, "libvirt/virtqemud-sock"), filepath.Join(dir, "libvirt/libvirt-sock")}}, nil
}
