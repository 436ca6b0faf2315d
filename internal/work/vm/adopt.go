package vm

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

// Adopt takes over a domain where it is.
func Adopt(tx *control.Tx, user fleet.User, ask api.VMAdoption) (api.VM, error) {
	s := siteOf(tx, user)
	if _, err := tx.Node(ask.Node); err != nil {
		return api.VM{}, err
	}
	for _, d := range s.strangers(tx.State) {
		if d.node == ask.Node && (d.Name == ask.Domain || d.UUID == ask.Domain || s.ours(tx.State, d.Domain) && d.Guest.Name == ask.Domain) {
			v, err := s.adopt(d, ask)
			if err != nil {
				return api.VM{}, err
			}
			return v.present(tx.State, s.book), nil
		}
	}
	return api.VM{}, fleet.Refuse(fleet.NotFound, "node %s shows no domain named %.80q that is not a VM already", ask.Node, ask.Domain).Try("see them with: ostler vm list --unmanaged")
}

func (b *book) ours(s *control.State, d fleet.Domain) bool {
	return d.Guest != nil && d.Guest.Site == s.Stamp().Site && d.Guest.UUID == d.UUID && isID(d.Guest.ID)
}

func isID(text string) bool { return len(text) == 16 && strings.Trim(text, "0123456789abcdef") == "" }

// strangers returns the domains that no VM is.
func (b *book) strangers(s *control.State) (all []hosted) {
	known := make(map[string]bool)
	for _, v := range b.vms {
		known[v.Guest.UUID] = true
	}
	for _, d := range domains(s) {
		if !known[d.UUID] {
			all = append(all, d)
		}
	}
	return all
}

// adopt makes a record for a domain. One of our own has all of that in its metadata.
func (s site) adopt(d hosted, ask api.VMAdoption) (*live, error) {
	record := &VM{Copy: Copy{Node: d.node}, State: stateOf(d.Power), Power: d.Power, Created: s.Now}
	ours := s.ours(s.State, d.Domain)
	if record.Guest = (fleet.Guest{ID: store.NewID(), UUID: d.UUID, Site: s.Stamp().Site, Name: d.Name, Owner: s.user.Name, Size: d.Size, Adopted: true}); ours {
		record.Guest, record.State = *d.Guest, Restored(powerOf(d.Domain))
	}
	record.enter(record.State)
	g := &record.Guest
	g.Name, g.Owner = cmp.Or(ask.Name, g.Name), cmp.Or(ask.Owner, g.Owner)
	if err := cmp.Or(s.checkNewName(g.Name), fleet.CheckName("user", g.Owner)); err != nil {
		return nil, err
	}
	v := s.open(record)
	v.tellBy(s.user.Name, "vm.adopted", "domain %s is now a VM of %s's", d.Name, g.Owner)
	if s.recall(v); !ours {
		r := newRequest(store.NewID(), opAdopt, record, s)
		r.Resumes = true
		r.in("adopting").add(fleet.Define)
		s.begin(v, r.Work, "")
	}
	s.advance(siteOf(s.Tx, ostler), v)
	return v, nil
}

// A hosted is a domain with its node.
type hosted struct {
	fleet.Domain
	node string
}

// domains returns what the hypervisors that answer have.
func domains(s *control.State) (all []hosted) {
	for n := range s.Nodes() {
		if survey := n.Survey(); survey != nil {
			for _, d := range survey.Domains {
				all = append(all, hosted{d, n.Name})
			}
		}
	}
	slices.SortFunc(all, func(a, b hosted) int {
		return cmp.Or(fleet.CompareNames(a.node, b.node), fleet.CompareNames(a.Name, b.Name))
	})
	return all
}
