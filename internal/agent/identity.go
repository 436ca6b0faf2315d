package agent

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/ostler-fleet/ostler/internal/disk"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

// MaxSlots bounds the runs of one node, so that its report fits in one message.
const MaxSlots = 1024

const identityFile, lockFile = "agent.json", "agent.lock"

// An identity is what an agent remembers between starts. It is one file, so
// that a crash never leaves half of it.
type identity struct {
	Name        string        `json:"name"`
	Slots       int           `json:"slots,omitempty"` // by default, one for each core
	Devices     fleet.Devices `json:"devices,omitempty"`
	RunAs       string        `json:"run_as,omitempty"`
	Libvirt     string        `json:"libvirt,omitempty"`
	Mixed       bool          `json:"mixed,omitempty"`
	Kubernetes  Kubernetes    `json:"kubernetes,omitzero"`
	Addresses   []string      `json:"addresses"`
	Servers     []string      `json:"servers,omitempty"` // as the site last gave them
	CA          string        `json:"ca"`                // its fingerprint
	Key         string        `json:"key"`
	Certificate string        `json:"certificate,omitempty"` // empty until it has joined

	linked string // the address that answered last
	path   string
	join   string // the join token, if one was given
	pair   tls.Certificate
	onDisk []byte
}

// loadIdentity reads what the folder remembers, and lays the options over it. It writes nothing.
func loadIdentity(opts Options) (*identity, error) {
	id, err := readIdentity(filepath.Join(opts.Dir, identityFile))
	if err != nil {
		return nil, err
	}
	id.join = opts.Join
	hostname, _ := os.Hostname() // without one, --name is asked for
	return id, id.overlay(opts, hostname, os.Geteuid() == 0)
}

// readIdentity returns an empty identity if there is no file.
func readIdentity(path string) (*identity, error) {
	id := &identity{path: path}
	text, err := os.ReadFile(id.path)
	id.onDisk = text
	if err == nil {
		err = json.Unmarshal(text, id)
	}
	if err == nil && id.Certificate != "" {
		id.pair, err = tls.X509KeyPair([]byte(id.Certificate), []byte(id.Key))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fleet.Refuse(fleet.Invalid, "cannot read %s: %s", id.path, err).Try("run the agent as the user who owns it, or remove the node and join again in an empty folder")
	}
	return id, nil
}

func (id *identity) overlay(opts Options, hostname string, root bool) error {
	joined, dir := id.Certificate != "", filepath.Dir(id.path)
	if joined && opts.Name != "" && opts.Name != id.Name {
		return fleet.Refuse(fleet.Conflict, "%s belongs to node %s, not %s", dir, id.Name, opts.Name).Try("leave --name out, or give the new node a --dir of its own")
	}
	id.Name, id.Slots, id.RunAs = cmp.Or(opts.Name, id.Name, hostname), cmp.Or(opts.Slots, id.Slots), cmp.Or(opts.RunAs, id.RunAs)
	if id.Libvirt = cmp.Or(opts.Libvirt, id.Libvirt); opts.Mixed != nil {
		id.Mixed = *opts.Mixed
	}
	id.Devices = *cmp.Or(opts.Devices, &id.Devices)
	if opts.Join != "" {
		token, err := link.ParseJoinToken(opts.Join)
		if err != nil {
			return err
		}
		if joined && token.CA != id.CA {
			return fleet.Refuse(fleet.Conflict, "%s belongs to a node of another site", dir).Try("remove that folder, or choose another --dir")
		}
		id.Addresses, id.CA = token.Addresses, token.CA
	} else if !joined {
		return fleet.Refuse(fleet.Invalid, "no agent has joined a site from %s", dir).Try("give --join with the token from: ostler token create --role agent")
	}
	if opts.Server != "" {
		address := strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(opts.Server, "https://"), "http://"), "/")
		if _, _, err := net.SplitHostPort(address); err != nil {
			return fleet.Refuse(fleet.Invalid, "%q is not a server's address", opts.Server).Try("write a host and a port, as fleet.example:7411")
		}
		id.Addresses = []string{address}
	}
	if err := id.Kubernetes.overlay(opts.Kubernetes, joined); err != nil {
		return err
	} else if id.Kubernetes.Role != "" && id.RunAs+id.Libvirt+string(id.Devices) != "" {
		return fleet.Refuse(fleet.Invalid, "a cluster's agent runs nothing on its own machine").Try("leave out --run-as, --libvirt, --gpus and --resource")
	}
	if root && id.RunAs == "" && id.Kubernetes.Role == "" {
		return fleet.Refuse(fleet.Invalid, "the agent is running as root, and so would every job").Try("name the account for jobs with --run-as USER, as in --run-as nobody")
	}
	return fleet.CheckName("node", id.Name)
}

func (id *identity) slots() int { return cmp.Or(id.Slots, min(runtime.NumCPU(), MaxSlots)) }

// save writes the identity, if it has changed.
func (id *identity) save() error {
	text, err := json.MarshalIndent(id, "", "  ")
	if text = append(text, '\n'); err != nil || bytes.Equal(text, id.onDisk) {
		return err
	}
	if err := disk.WriteFile(id.path, text, 0o600); err != nil {
		return err
	}
	id.onDisk = text
	return nil
}

func (id *identity) setCertificate(pem string) error {
	pair, err := tls.X509KeyPair([]byte(pem), []byte(id.Key))
	if err != nil {
		return err
	}
	id.Certificate, id.pair = pem, pair
	return id.save()
}

func (id *identity) tlsConfig() *tls.Config {
	config := link.Pinned(id.CA)
	config.Certificates = []tls.Certificate{id.pair}
	return config
}
