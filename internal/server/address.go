package server

import (
	"cmp"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/ostler-fleet/ostler/internal/disk"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/store"
)

// DefaultPort is the port that a new site takes if it is free.
const DefaultPort = "7411"

const loopback = "127.0.0.1"

// An endpoint is how a listening server is reached.
type endpoint struct {
	url       string   // by clients on this machine
	addresses []string // by agents, in the order to try them
	hosts     []string // every name that its certificate must have
	loopback  bool     // it listens on nothing else, whatever it advertises
}

// outside returns the host at which other machines reach this one, or "" if they do not reach the server.
func (e endpoint) outside() string {
	if isLocal(e.addresses[0]) {
		return ""
	}
	host, _, _ := net.SplitHostPort(e.addresses[0])
	return host
}

func isLocal(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

// LogReach says whether other machines can reach the server, which its URL does not: that is for this one.
func (s *Server) LogReach() {
	if s.endpoint.loopback {
		s.opts.Log.Info("only this machine can reach the server; for nodes elsewhere, start it with --listen :" + s.port)
	} else {
		s.opts.Log.Info("other machines reach the server", "at", strings.Join(s.endpoint.addresses, ","))
	}
}

// describe returns the server as others know it. Its id is the same at each start, and no other running server's.
func (s *Server) describe(bound net.Addr, folder string) store.Server {
	host, _ := os.Hostname()
	// On another machine, loopback would mean that machine.
	addresses := slices.DeleteFunc(slices.Clone(s.endpoint.addresses), isLocal)
	if len(addresses) == 0 {
		addresses = s.endpoint.addresses
	}
	id := link.Fingerprint([]byte(strings.Join([]string{host, s.opts.Home, bound.String(), addresses[0]}, "\n")))
	return store.Server{ID: id[:len(store.NewID())], Addresses: addresses, Host: host, Folder: folder}
}

// listen opens the server's port. Where the choice of port is left to it, it
// takes the one that it had last, since that is where its agents will look.
func (s *Server) listen() (net.Listener, error) {
	address := cmp.Or(s.opts.Listen, loopback+":0")
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fleet.Refuse(fleet.Invalid, "cannot listen on %q: it is not a host and a port", address).
			Try("write it as 127.0.0.1:%s, or :%[1]s for every interface", DefaultPort)
	}
	record := filepath.Join(s.opts.Home, portFile)
	stored, _ := os.ReadFile(record) // a new site has none
	last := strings.TrimSpace(string(stored))
	ports := []string{port}
	if port == "0" && last != "" {
		ports = []string{last, port}
	} else if s.opts.Listen == "" {
		ports = []string{DefaultPort, port}
	}

	var l net.Listener
	for _, try := range ports {
		if l, err = net.Listen("tcp", net.JoinHostPort(host, try)); err == nil {
			break
		}
	}
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fleet.Refuse(fleet.Conflict, "cannot listen on %s: it is in use", address).Try("stop what is using it, or choose another with --listen")
	} else if err != nil {
		return nil, fleet.Refuse(fleet.Invalid, "cannot listen on %s: %s", address, err).Try("choose another address with --listen")
	}
	bound := l.Addr().(*net.TCPAddr)
	s.endpoint = endpointOf(bound, s.opts, ownHosts())
	if s.port = strconv.Itoa(bound.Port); s.port != last {
		if last != "" {
			s.opts.Log.Warn("the server's port has changed, so agents that joined before need --server", "was", last, "now", s.port)
		}
		if err := disk.WriteFile(record, []byte(s.port+"\n"), 0o644); err != nil {
			return nil, errors.Join(err, l.Close())
		}
	}
	return l, nil
}

// ownHosts returns this machine's addresses and its name.
func ownHosts() []string {
	var hosts []string
	addresses, _ := net.InterfaceAddrs() // without them, --advertise still serves
	for _, a := range addresses {
		if n, ok := a.(*net.IPNet); ok && n.IP.IsGlobalUnicast() {
			hosts = append(hosts, n.IP.String())
		}
	}
	if name, err := os.Hostname(); err == nil {
		hosts = append(hosts, name)
	}
	return hosts
}

func endpointOf(bound *net.TCPAddr, opts Options, ownHosts []string) endpoint {
	port := strconv.Itoa(bound.Port)
	local, reachable := bound.IP.String(), []string{bound.IP.String()}
	if bound.IP.IsUnspecified() {
		local, reachable = loopback, slices.Concat(ownHosts, []string{loopback})
	}
	e := endpoint{hosts: slices.Concat(reachable, []string{"localhost"}), loopback: bound.IP.IsLoopback()}
	for _, name := range opts.Advertise {
		host, own, err := net.SplitHostPort(name)
		if err != nil {
			host, own = name, port
		}
		e.hosts, e.addresses = append(e.hosts, host), append(e.addresses, net.JoinHostPort(host, own))
	}
	if e.addresses == nil {
		for _, host := range reachable {
			e.addresses = append(e.addresses, net.JoinHostPort(host, port))
		}
	}
	switch {
	// A given certificate is unlikely to name loopback, which needs no TLS anyway.
	case bound.IP.IsLoopback(), bound.IP.IsUnspecified() && opts.TLSCert != "":
		e.url = "http://" + net.JoinHostPort(local, port)
	case opts.TLSCert != "":
		e.url = "https://" + e.addresses[0]
	default:
		e.url = "https://" + net.JoinHostPort(local, port)
	}
	return e
}
