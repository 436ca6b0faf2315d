package paddles

import (
	"cmp"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/match"
	"github.com/ostler-fleet/ostler/internal/work/inventory"
)

// A lock is the part of a node that answers a change to its lock.
type lock struct {
	Name        string  `json:"name"`
	Locked      bool    `json:"locked"`
	LockedBy    *string `json:"locked_by"`
	MachineType *string `json:"machine_type"`
	IsVM        bool    `json:"is_vm"`
}

// A node has every key always, since the client indexes them.
type node struct {
	lock
	Description *string `json:"description"`
	Up          bool    `json:"up"`
	LockedSince *string `json:"locked_since"`
	VMHost      *node   `json:"vm_host"`
	OSType      *string `json:"os_type"`
	OSVersion   *string `json:"os_version"`
	Arch        *string `json:"arch"`
	MACAddress  *string `json:"mac_address"`
	HostKey     *string `json:"ssh_pub_key"`
}

func orNull(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func text(p *string) string { return *cmp.Or(p, new("")) }

func moment(t time.Time) *string {
	if t.IsZero() {
		return nil
	}
	return new(t.UTC().Format("2006-01-02 15:04:05.000000"))
}

func holder(t *control.Tenant) string { return cmp.Or(t.Holder, t.Owner) }

// fullName returns a node's name as the client writes it.
func fullName(s *control.State, name string) string {
	if domain := s.Site().Paddles.Domain; domain != "" && !strings.Contains(name, ".") {
		return name + "." + domain
	}
	return name
}

// find returns the node that the client means by a name, or nil.
func find(s *control.State, name string) *control.Node {
	n, err := s.Node(name)
	if domain := s.Site().Paddles.Domain; err != nil && domain != "" {
		n, _ = s.Node(strings.TrimSuffix(name, "."+domain))
	}
	return n
}

func (c call) node(s *control.State) (*control.Node, error) {
	if n := find(s, c.PathValue("node")); n != nil {
		return n, nil
	}
	return nil, fleet.Refuse(fleet.NotFound, "node not found")
}

func present(s *control.State, n *control.Node) node {
	shown := presentAlone(s, n)
	if host := find(s, n.Inventory.Properties[inventory.VMHost]); host != nil {
		shown.VMHost = new(presentAlone(s, host))
	}
	return shown
}

func presentAlone(s *control.State, n *control.Node) node {
	p := match.Properties(&n.Node)
	shown := node{
		lock: lock{Name: fullName(s, n.Name), MachineType: orNull(n.ResourceClass), IsVM: p[inventory.IsVM] == "true"},
		Up:   len(n.Holds) == 0 && n.Reachable(), Description: orNull(description(n)),
		OSType: orNull(p[inventory.OSType]), OSVersion: orNull(p[inventory.OSVersion]), Arch: orNull(p[inventory.Arch]),
		MACAddress: orNull(p[inventory.MACAddress]), HostKey: orNull(p[inventory.HostKey]),
	}
	if t := n.Tenant(); t != nil {
		shown.Locked, shown.LockedBy, shown.LockedSince = true, new(holder(t)), moment(t.Since)
	}
	return shown
}

// description puts three things in paddles' one field. The lease's comes first, since the supervisor unlocks by it.
func description(n *control.Node) string {
	if t := n.Tenant(); t != nil {
		return t.Description
	}
	var reasons []string
	for _, h := range n.Holds {
		reasons = append(reasons, h.Reason)
	}
	if reasons == nil && !n.Reachable() {
		return "its agent does not answer"
	}
	return cmp.Or(strings.Join(reasons, "; "), n.Inventory.Properties[inventory.Note])
}
