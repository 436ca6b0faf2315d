package vm

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// Distrust implements control.Restorer. An old plan or debt could destroy what has since become the VM, so none is kept.
func (b *book) Distrust(tx *control.Tx) {
	s := siteOf(tx, ostler)
	for _, v := range b.vms {
		if w := v.Work; w != nil {
			if v.Node = cmp.Or(v.Node, w.After.Node); w.Name == opDelete && w.Committed {
				v.State = Deleted
			}
			s.abandon(v, "the database has been restored, and its journal is not trusted")
		}
		v.Debts, v.Kept, v.Reclaim, v.RanIn, v.Revivals, v.Unverified = nil, nil, time.Time{}, "", 0, v.State != Deleted
		b.index(v)
		b.touch(tx.State, v)
	}
	for _, volume := range b.volumes {
		if b.holder(volume.ID) == nil {
			s.doubtVolume(volume.ID, "it is as it was at the backup that was restored, and a VM may have written to it since")
		}
	}
}

// unheard returns a hypervisor that does not answer, or "".
func (s site) unheard() string { return unheard(s.State) }

func unheard(s *control.State) (first string) {
	for n := range s.Nodes() {
		if n.Facts.Hypervisor && n.Survey() == nil && (first == "" || n.Name < first) {
			first = n.Name
		}
	}
	return first
}

// likeliest returns the domain that is the VM: the one that is running, or else the latest.
// One that is paused and has no definition is the end of a migration that has not arrived.
func likeliest(found []hosted) hosted {
	rank := func(d hosted) (running, serial int) {
		if d.Guest != nil {
			serial = d.Guest.Serial
		}
		if d.Transient && d.Power == fleet.PowerPaused {
			return math.MinInt, serial
		}
		return slices.Index([]fleet.PowerState{fleet.PowerPaused, fleet.PowerRunning}, d.Power), serial
	}
	return slices.MaxFunc(found, func(a, b hosted) int {
		aRunning, aSerial := rank(a)
		bRunning, bSerial := rank(b)
		return cmp.Or(cmp.Compare(aRunning, bRunning), cmp.Compare(aSerial, bSerial))
	})
}

// search returns the VM's domains on all the hypervisors that answer.
func (s site) search(v *live) (found []hosted) {
	for n := range s.Nodes() {
		if d := s.look(v)(n.Name); d.Power != fleet.PowerNone && d.Power != fleet.PowerUnknown {
			found = append(found, hosted{d, n.Name})
		}
	}
	return found
}

// takeUp makes the record what a domain shows.
func (s site) takeUp(v *live, d hosted) {
	before := v.Guest.Volumes
	if s.ours(s.State, d.Domain) {
		v.Guest = *d.Guest
	}
	v.Node, v.Power, v.Shelf, v.Fault, v.Unverified, v.Lost = d.node, d.Power, "", "", false, false
	v.enter(Restored(d.Power))
	s.recall(v)
	for _, disk := range before {
		if !v.hasVolume(disk.Volume) {
			s.doubtVolume(disk.Volume, "it was detached after the backup, and this is an older copy")
		}
	}
}

// verify looks for a VM whose record is not trusted, and reports whether it now is.
func (s site) verify(v *live) bool {
	found := s.search(v)
	// A domain that is not running may be what a move has left behind.
	certain := s.unheard() == "" || !s.Restoring() && (found != nil || s.look(v)(v.Node).Power == fleet.PowerNone)
	was, wasOn := v.State, v.Node
	switch {
	case found != nil && (certain || likeliest(found).Power == fleet.PowerRunning):
		s.takeUp(v, likeliest(found))
		v.tell("vm.verified", v.Node, "found on %s with power_state %s, so it is %s; the backup had it %s on %s", v.Node, v.Power, v.State, was, cmp.Or(wasOn, "no node"))
	case !certain:
	case v.Node == "" && (v.State == Shelved || v.Fault != missing):
		v.Unverified = false
	case v.Node != "":
		// It stays unverified, since a hypervisor that the backup does not know may yet show it.
		v.Node, v.Power, v.State, v.Fault = "", fleet.PowerNone, Restored(fleet.PowerNone), missing
		v.tell("vm.missing", wasOn, "%s; the backup had it %s on %s", missing, was, wasOn)
	}
	return !v.Unverified
}

const missing = "no hypervisor has it, so it was deleted or shelved after the backup"

// recall makes the records of a guest's volumes that the database lacks. The guest has the latest of each.
func (s site) recall(v *live) {
	for _, d := range v.Guest.Volumes {
		if s.volumes[d.Volume] == nil {
			s.putVolume(&Volume{ID: d.Volume, Name: v.Guest.Name + "-" + fleet.ShortID(d.Volume), Owner: v.Guest.Owner, Size: d.Size, Created: s.Now})
		}
		s.doubtVolume(d.Volume, "")
	}
}

// A leftover is a guest's folder, with or without a domain, on a node where the records have nothing of that guest.
type leftover struct{ node, id string }

func (l leftover) doubt() string { return l.id + "@" + l.node }

func (b *book) leftovers(s *control.State) (all []leftover) {
	for n := range s.Nodes() {
		if n.Survey() == nil {
			continue
		}
		for _, id := range n.Survey().Folders {
			v := b.vms[id]
			if v == nil && isID(id) && n.Survey().Domain(uuidOf(id, s.Stamp().Site)).Power == fleet.PowerNone {
				all = append(all, leftover{n.Name, id})
			} else if v != nil && (!v.Unverified || v.Fault == missing) {
				if _, claimed := v.claims[n.Name]; !claimed {
					all = append(all, leftover{n.Name, id})
				}
			}
		}
	}
	return all
}

// Doubts implements control.Restorer.
func (b *book) Doubts(s *control.State) (doubts []fleet.Doubt) {
	for id, v := range b.vms {
		switch d := (fleet.Doubt{Kind: Kind, ID: id, Name: v.Guest.Name, Node: v.Node}); {
		case v.Unverified && v.Fault == missing:
			d.Why, d.Choices = missing, []string{fleet.ChooseDelete}
			doubts = append(doubts, d)
		case v.Unverified:
			d.Why = "it may be on " + unheard(s) + ", which does not answer"
			doubts = append(doubts, d)
		}
	}
	for _, d := range b.strangers(s) {
		if b.ours(s, d.Domain) {
			doubts = append(doubts, fleet.Doubt{Kind: Kind, ID: leftover{d.node, d.Guest.ID}.doubt(), Name: d.Guest.Name, Node: d.node, Choices: []string{fleet.ChooseAdopt, fleet.ChooseDelete},
				Why: "the backup does not know this VM of " + d.Guest.Owner + "'s, whose power state is " + string(d.Power)})
		}
	}
	for _, l := range b.leftovers(s) {
		d := fleet.Doubt{Kind: Kind, ID: l.doubt(), Node: l.node, Why: "the node has the disks of a VM that the backup does not know, and no domain for them", Choices: []string{fleet.ChooseDelete}}
		if v := b.vms[l.id]; v != nil {
			d.Name, d.Why = v.Guest.Name, "the node has an old copy of this VM, as a move leaves until it is confirmed"
		}
		doubts = append(doubts, d)
	}
	slices.SortFunc(doubts, func(a, b fleet.Doubt) int { return cmp.Or(fleet.CompareNames(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return doubts
}

// Decide implements control.Restorer.
func (b *book) Decide(tx *control.Tx, by fleet.User, doubt fleet.Doubt, choice string) error {
	s := siteOf(tx, by)
	v := b.vms[doubt.ID]
	for _, d := range b.strangers(tx.State) {
		if !b.ours(tx.State, d.Domain) || (leftover{d.node, d.Guest.ID}).doubt() != doubt.ID {
			continue
		}
		var ask api.VMAdoption
		if b.named(d.Guest.Name) != nil { // the name was used again
			ask.Name = d.Guest.Name[:min(len(d.Guest.Name), 54)] + "-" + fleet.ShortID(d.Guest.ID)
		}
		var err error
		if v, err = s.adopt(d, ask); err != nil || choice == fleet.ChooseAdopt {
			return err
		}
	}
	if v != nil {
		b.touch(tx.State, v)
		return s.act(v, api.VMAction{Action: opDelete}, "")
	}
	for _, l := range b.leftovers(tx.State) {
		if l.doubt() != doubt.ID {
			continue
		}
		if v = b.vms[l.id]; v == nil {
			v = b.open(&VM{State: Deleted, Power: fleet.PowerNone, Created: tx.Now, Copy: Copy{Guest: fleet.Guest{ID: l.id, UUID: uuidOf(l.id, tx.Stamp().Site), Name: l.id, Owner: by.Name}}})
		}
		v.owe(Debt{Node: l.node, Force: true, Why: by.Name + " asked for it"})
		b.index(v)
		b.touch(tx.State, v)
	}
	return nil
}
