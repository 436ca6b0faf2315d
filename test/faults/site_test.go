package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/test/faults/check"
	"github.com/ostler-fleet/ostler/test/rig"
	"github.com/ostler-fleet/ostler/test/virt"
)

const (
	grace = 5 * time.Second
	brake = 1

	// The names of the machines that are not ostler's.
	database, clients = "database", "clients"
)

var (
	hosts   = []string{"h1", "h2"} // for VMs, instances and long jobs
	workers = []string{"w1", "w2", "w3"}
	agents  = []string{"h1", "h2", "w1", "w2", "w3", "runner"}
	lab     = []string{"m1", "m2", "m3", "m4", "m5", "m6"} // they have no agents
)

const settings = `
nodes: {heartbeat: 500ms, gracePeriod: %s}
blame: {coolDown: 1s, brake: {nodes: %d, percent: 0}}
retry: {patience: 2s}
vms: {accelerator: qemu, network: {bridge: br0, subnet: 10.0.0.0/24, gateway: 10.0.0.1}}
lab: {reimage: {lab: {command: [bash, %q, task, "0.05", "0"]}}}
disable_targets: {ansible_failure_patterns: {lab: [no disk]}}
errorCategories:
  categories:
    - {name: %s, markDown: true, rules: [{onExitCodes: {operator: In, values: [%d]}}]}
`

// A site is servers, agents and their database, on a network that can be cut.
type site struct {
	t                  *testing.T
	dir, logs, program string
	host               string // a loopback address of its own, where nobody takes a dead server's port
	began              time.Time

	network     network
	disk        disk
	postgres    *daemon // nil on SQLite
	servers     []*machine
	machines    map[string]*machine
	hypervisors map[string]*virt.Hypervisor
	foreign     []check.Guest
	token       string // an admin's

	mu       sync.Mutex
	troubles []string
}

// trouble notes what is wrong with the site, and is not the checker's to find.
func (s *site) trouble(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.troubles = append(s.troubles, fmt.Sprintf("at %.1fs, ", s.now().Seconds())+fmt.Sprintf(format, args...))
}

func newSite(t *testing.T, program string, postgres bool) *site {
	s := &site{
		t: t, program: program, began: time.Now().Round(0), host: fmt.Sprintf("127.%d.%d.%d", 1+rand.N(254), rand.N(256), 1+rand.N(254)),
		network: network{streams: make(map[*stream]struct{})}, machines: make(map[string]*machine), hypervisors: make(map[string]*virt.Hypervisor),
	}
	s.makeFolders()
	s.disk = s.newDisk()
	for _, name := range hosts {
		s.hypervisors[name] = virt.New(t)
		s.hypervisors[name].AddForeign("theirs", fleet.Resources{CPU: 1000, Memory: 64 * fleet.MiB})
	}
	s.foreign = s.guests("")
	var join string
	for _, name := range agents {
		s.addAgent(name, &join)
	}
	if postgres {
		socket := s.startPostgres()
		for _, name := range []string{"s1", "s2", "s3"} {
			address := s.network.proxy(t, s.host, destination{database, "unix", socket}, func(net.Conn) string { return name })
			s.addServer(name, s.path(name), "--db", "postgres://ostler@"+address+"/postgres?sslmode=disable&application_name="+name, "--shared", s.path("shared"))
		}
	} else {
		s.addServer("s1", filepath.Join(string(s.disk), "s1"))
	}
	for _, m := range s.servers {
		m.start()
	}
	for _, m := range s.servers {
		rig.Eventually(t, m.name+" is ready", m.ready.Load)
	}
	if postgres {
		s.auditHead()
	}
	profile, err := client.ReadProfile(s.servers[0].dir)
	must(t, err)
	s.token = profile.Token
	join = s.furnish()
	for _, name := range agents {
		s.machines[name].start()
	}
	for _, name := range agents {
		rig.Eventually(t, name+" is ready", s.machines[name].ready.Load)
	}
	return s
}

func (s *site) makeFolders() {
	var err error
	s.logs, err = os.MkdirTemp("", "ostler-faults-logs-")
	must(s.t, err)
	s.dir, err = os.MkdirTemp("", "ostler-faults-")
	must(s.t, err)
	s.t.Cleanup(func() {
		_ = rig.Sweep(s.dir, true) // keepers and instances are meant to outlive their agents
		rig.BuryKeepers(s.dir)
		must(s.t, os.RemoveAll(s.dir))
		if s.t.Failed() || *keepFlag {
			s.t.Logf("the logs and the history are in %s", s.logs)
		} else {
			must(s.t, os.RemoveAll(s.logs))
		}
	})
	must(s.t, os.Chmod(s.dir, 0o755))
	must(s.t, os.Mkdir(s.path("bin"), 0o755))
	must(s.t, os.WriteFile(s.path("work.sh"), []byte(workScript), 0o644))
	must(s.t, os.WriteFile(s.path("site.yaml"), s.settings(), 0o644))
}

func (s *site) settings() []byte {
	return fmt.Appendf(nil, settings, grace, brake, s.path("work.sh"), check.BrokenCategory, brokenCode)
}

// paddedSettings are the same settings, in a large file that does not compress.
func (s *site) paddedSettings() []byte {
	text := s.settings()
	for len(text) < 200<<10 {
		text = fmt.Appendf(text, "# %x%x%x%x\n", rand.Uint64(), rand.Uint64(), rand.Uint64(), rand.Uint64())
	}
	return text
}

func (s *site) path(names ...string) string { return filepath.Join(s.dir, filepath.Join(names...)) }

// now is by the wall clock, since that is the one that runs have.
func (s *site) now() check.Moment { return time.Since(s.began) }

func (s *site) addServer(name, home string, args ...string) {
	l, err := net.Listen("tcp", s.host+":0")
	must(s.t, err)
	defer l.Close()
	listen := l.Addr().String()
	advertised := s.network.proxy(s.t, s.host, destination{name, "tcp", listen}, s.whoDialled)
	m := s.newMachine(name, home, func() []string {
		return append([]string{"server", "--listen", listen, "--advertise", advertised, "--config", s.path("site.yaml")}, args...)
	})
	m.listen, m.advertised = listen, advertised
	s.servers, s.machines[name] = append(s.servers, m), m
}

func (s *site) addAgent(name string, join *string) {
	args := []string{"agent", "--dir", s.path(name), "--name", name, "--run-as", rig.Me(s.t), "--slots", "3"}
	if h := s.hypervisors[name]; h != nil {
		args = append(args, "--libvirt", h.URI(), "--mixed", "--slots", "12")
	}
	s.machines[name] = s.newMachine(name, s.path(name), func() []string {
		if _, err := os.Stat(s.path(name, "agent.json")); err == nil {
			return args
		}
		return append(args, "--join", *join)
	})
}

// whoDialled tells agents apart, which all use the addresses that servers advertise.
func (s *site) whoDialled(conn net.Conn) string {
	for _, name := range agents {
		if s.machines[name].dialled(conn) {
			return name
		}
	}
	return clients
}

// furnish makes the inventory and an image, and returns a join token.
func (s *site) furnish() string {
	resources := []api.Resource{
		{Flavor: &api.Flavor{Name: "host", CPU: "10m", Traits: []string{"HOST"}}},
		{Node: &api.NodeSpec{Name: "runner", Runner: true}},
		{Node: &api.NodeSpec{Name: mothballed, ResourceClass: "lab"}},
	}
	for class, names := range map[string][]string{"host": hosts, "worker": workers, "lab": lab} {
		for _, name := range names {
			resources = append(resources, api.Resource{Node: &api.NodeSpec{Name: name, ResourceClass: class, Traits: []string{strings.ToUpper(class)}}})
		}
	}
	var join api.NewToken
	var sum string
	// A commit lies between the file and its image, or the mutant that replies early would not get this far.
	must(s.t, s.newCaller(s.token, patient).insist(s.t.Context(), func(ctx context.Context, c *client.Client) (err error) {
		sum, err = c.SendFile(ctx, strings.NewReader("any bytes"))
		return err
	}, func(ctx context.Context, c *client.Client) error {
		_, err := c.Apply(ctx, api.Apply{Resources: resources})
		return err
	}, func(ctx context.Context, c *client.Client) error {
		_, err := c.AddImage(ctx, api.NewImage{Name: "base", Disk: sum})
		return err
	}, func(ctx context.Context, c *client.Client) (err error) {
		join, err = c.CreateToken(ctx, api.TokenRequest{Role: "agent"})
		return err
	}))
	return join.Secret
}

// leader returns the server that says that it leads, or nil. It asks past the partitions.
func (s *site) leader() *machine {
	direct := http.Client{Timeout: time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	for _, m := range s.servers {
		if resp, err := direct.Get("http://" + m.listen + api.Prefix + "/health?leader=true"); err == nil {
			if resp.Body.Close(); resp.StatusCode == http.StatusOK {
				return m
			}
		}
	}
	return nil
}

// guests returns the domains that have a UUID, or with "" all.
func (s *site) guests(uuid string) (guests []check.Guest) {
	for _, name := range hosts {
		h := s.hypervisors[name]
		for _, d := range h.Domains() {
			if uuid == "" || d.UUID == uuid {
				disk, _ := h.Read(d.UUID, "vda") // one that cannot be read has lost what was written
				guests = append(guests, check.Guest{Node: name, UUID: d.UUID, Power: d.Power, Boot: h.BootID(d.UUID), Disk: disk})
			}
		}
	}
	return guests
}
