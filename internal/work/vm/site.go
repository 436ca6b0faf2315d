package vm

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/lazy"
	"github.com/ostler-fleet/ostler/internal/policy/place"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/work/check"
)

// A site is what a request may look up, as the user who makes it.
type site struct {
	*control.Tx
	*book
	user fleet.User
}

func siteOf(tx *control.Tx, user fleet.User) site { return site{tx, bookOf(tx.State), user} }

// ostler is the user for what the server does by itself.
var ostler = fleet.User{Role: fleet.RoleAdmin}

const (
	maxName     = 120
	leastMemory = 16 * fleet.MiB
	maxDisk     = fleet.PiB
)

var nameSyntax = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9_.-]*$`)

func checkName(what, name string) error {
	most := maxName
	if what == "VM" { // it is the guest's host name too
		most = 63
	}
	if len(name) > most || !nameSyntax().MatchString(name) {
		return fleet.Refuse(fleet.Invalid, "%.80q cannot name the %s", name, what).Try("use up to %d letters, digits and the marks _ . -, starting with a letter or a digit", most)
	}
	return nil
}

// parseDisk reads a disk's size, and rounds it up to whole mebibytes.
func parseDisk(text string) (fleet.Bytes, error) {
	size, err := fleet.ParseBytes(text)
	if err != nil || size < fleet.MiB || size > maxDisk {
		return 0, fleet.Refuse(fleet.Invalid, "%.80q is not the size of a disk", text).Try("write one from 1Mi to %s, such as 20Gi", maxDisk)
	}
	return roundUp(size, fleet.MiB), nil
}

func roundUp[T ~int64](n, unit T) T { return (n + unit - 1) / unit * unit }

// sized returns a copy with the size that is asked for. What is not asked for stays, and a disk never shrinks.
func (s site) sized(c Copy, ask api.VMSize) (_ Copy, err error) {
	var checker check.Checker
	size, disk := checker.Request(ask.CPU, ask.Memory), fleet.Bytes(0)
	if checker.Problems != nil {
		return c, fleet.RefuseProblems(checker.Problems)
	}
	g := &c.Guest
	if ask.Flavor != "" {
		if c.Flavor, err = store.Flavor(s.SQL, ask.Flavor); err != nil {
			return c, err
		} else if c.Flavor.Class != "" {
			return c, fleet.Refuse(fleet.Invalid, "flavor %s asks for a whole node of class %s", ask.Flavor, c.Flavor.Class).Try("use one that has a size and no class")
		}
		g.Flavor, size, disk = ask.Flavor, c.Flavor.Fill(size), fleet.Bytes(c.Flavor.DiskGB)*fleet.GiB
	}
	if ask.Disk != "" {
		if disk, err = parseDisk(ask.Disk); err != nil {
			return c, err
		} else if disk < g.Root.Size {
			return c, fleet.Refuse(fleet.Invalid, "the disk would have %s, and needs at least %s", disk, g.Root.Size).Try("ask for more, or leave disk out")
		}
	}
	g.Size = fleet.Resources{CPU: roundUp(cmp.Or(size.CPU, g.Size.CPU), fleet.Core), Memory: roundUp(cmp.Or(size.Memory, g.Size.Memory), fleet.MiB)}
	if g.Root.Size = max(g.Root.Size, disk); g.Size.Memory < leastMemory {
		return c, fleet.Refuse(fleet.Invalid, "memory of %s is too little for a guest to boot in", g.Size.Memory).Try("give it at least %s", leastMemory)
	}
	return c, nil
}

// charge returns what a guest takes of its node, whose cores are shared.
func charge(s *control.State, size fleet.Resources) fleet.Resources {
	return fleet.Resources{CPU: fleet.CPU(float64(size.CPU) / s.Site().VMs.CPURatio), Memory: size.Memory}
}

// workload says which boots compare with each other: one owner's, of one image.
func workload(g fleet.Guest) fleet.Workload {
	return fleet.Workload{Owner: g.Owner, Name: Kind + " " + fleet.ShortID(g.Root.Image.Sum)}
}

// place chooses a node for a copy: the VM's own if that will do, and never one that still has something of it to clean up.
func (s site) place(v *VM, c Copy, on string, avoid []string) (string, error) {
	if on != "" {
		if _, err := s.Node(on); err != nil {
			return "", err
		}
	}
	d := place.Demand{VM: true, Request: charge(s.State, c.Guest.Size), Work: workload(c.Guest), On: on, Prefer: v.Node, Avoid: slices.Clone(avoid), Unpaced: true, Final: true}
	if c.Flavor != nil { // disks are sparse, and a node need not say what room it has for them
		d.Flavor = new(*c.Flavor)
		d.Flavor.DiskGB, d.Flavor.Size = 0, fleet.Resources{}
	}
	for _, debt := range v.Debts {
		if debt.Node != v.Node {
			d.Avoid = append(d.Avoid, debt.Node)
		}
	}
	nodes := s.Loads()
	for i := range nodes {
		switch n, _ := s.Node(nodes[i].Name); {
		case n.Name == v.Node:
			nodes[i].Used = nodes[i].Used.Sub(charge(s.State, v.Guest.Size))
		case n.Survey() != nil && (slices.Contains(n.Survey().Folders, v.Guest.ID) || n.Survey().Domain(v.Guest.UUID).Power != fleet.PowerNone):
			d.Avoid = append(d.Avoid, n.Name) // what is there is not ours to overwrite
		}
	}
	d = s.Resolve(d)
	if chosen := place.Choose(d, 1, nodes); chosen != nil {
		return nodes[chosen[0]].Name, nil
	}
	why := place.Explain(d, nodes)
	if d.Request != c.Guest.Size && strings.Contains(why, d.Request.String()) {
		why += fmt.Sprintf(" (its %d cores count for less, by vms.cpuRatio)", cores(c.Guest.Size))
	}
	return "", fleet.Refuse(fleet.Conflict, "no node can take VM %s: %s", c.Guest.Name, why).Try("see the hypervisors with: ostler node list")
}

// network returns a place on the site's bridge for a new guest, or nil if the site has none.
func (s site) network(g fleet.Guest) (*fleet.NIC, error) {
	pool := s.Site().VMs.Network
	if pool.Bridge == "" {
		return nil, nil
	}
	taken := s.addresses(s.State)
	for a := pool.First; a.IsValid() && !pool.Last.Less(a); a = a.Next() {
		if taken[a] || a == pool.Gateway {
			continue
		}
		// It follows the address, so neighbours' ARP caches stay right when that goes to another VM.
		mac := sha256.Sum256([]byte(g.Site + a.String()))
		nic := &fleet.NIC{Bridge: pool.Bridge, MAC: fmt.Sprintf("52:54:%02x:%02x:%02x:%02x", mac[0], a.As4()[1], a.As4()[2], a.As4()[3]),
			Address: netip.PrefixFrom(a, pool.Subnet.Bits()).String(), DNS: pool.DNS}
		if pool.Gateway.IsValid() {
			nic.Gateway = pool.Gateway.String()
		}
		return nic, nil
	}
	return nil, fleet.Refuse(fleet.Conflict, "every address from %s to %s is taken", pool.First, pool.Last).Try("delete a VM, or have an admin widen vms.network")
}

// addresses returns those that any record has, or any domain that a hypervisor shows.
func (b *book) addresses(s *control.State) map[netip.Addr]bool {
	taken := make(map[netip.Addr]bool)
	take := func(nic *fleet.NIC) {
		if nic != nil {
			prefix, _ := netip.ParsePrefix(nic.Address)
			taken[prefix.Addr()] = true
		}
	}
	for _, v := range b.vms {
		for _, c := range v.copies() {
			take(c.Guest.NIC)
		}
		for _, d := range v.Debts {
			take(d.NIC)
		}
	}
	for _, d := range domains(s) {
		if d.Guest != nil {
			take(d.Guest.NIC)
		}
	}
	return taken
}
