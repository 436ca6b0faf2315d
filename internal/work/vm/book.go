package vm

import (
	"maps"
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

// A book holds the VMs of which anything is left, and all images and volumes. It is this kind's control.Kind.
type book struct {
	vms     map[string]*live // by id, as the next two are
	images  map[string]*Image
	volumes map[string]*Volume

	byNode  map[string]map[*live]fleet.Resources // their claims
	recount map[string]bool                      // the nodes whose usage may have changed
	ratio   float64                              // with which it was worked out
	due     map[*live]struct{}
	// watching are those that wait on the fleet as a whole: for a node to move to, or to be found.
	watching map[*live]struct{}
}

// A live is a VM with what need not be stored.
type live struct {
	*VM
	claims  map[string]fleet.Resources
	saved   []byte
	wake    time.Time
	asked   time.Time // when the call that is awaited was made, if one is
	pause   time.Time // before a fence that has failed is tried again
	waiting string    // why it is not moved off a node that is being drained
	// A move that a drain has begun, and that fails, is tried again after pauses that double.
	moves    int
	nextMove time.Time

	nextRevival time.Time
}

func bookOf(s *control.State) *book { return s.Kind(Kind).(*book) }

// Load is this kind's control.Loader. Whatever was under way has lost its owner.
func Load(r store.Reader, s *control.State) (control.Kind, error) {
	b := &book{
		vms: make(map[string]*live), images: make(map[string]*Image), volumes: make(map[string]*Volume), byNode: make(map[string]map[*live]fleet.Resources),
		recount: make(map[string]bool), due: make(map[*live]struct{}), watching: make(map[*live]struct{}),
	}
	vms, err := b.load(r)
	for i := range vms {
		if v := b.open(&vms[i]); v.Work != nil {
			v.interrupt("the server restarted", false)
		}
	}
	b.count(s)
	return b, err
}

func (b *book) open(record *VM) *live {
	v := &live{VM: record}
	b.vms[v.Guest.ID], b.due[v] = v, struct{}{}
	b.index(v)
	return v
}

// touch has a VM looked at in this commit.
func (b *book) touch(s *control.State, v *live) {
	b.due[v] = struct{}{}
	s.Replan()
}

// index must follow any change to what a VM claims.
func (b *book) index(v *live) {
	now := v.VM.claims()
	if maps.Equal(now, v.claims) {
		return
	}
	for node := range v.claims {
		delete(b.byNode[node], v)
		b.recount[node] = true
	}
	for node, size := range now {
		if b.byNode[node] == nil {
			b.byNode[node] = make(map[*live]fleet.Resources)
		}
		b.byNode[node][v], b.recount[node] = size, true
	}
	v.claims = now
}

// count works out what nodes' guests use, from the records and from the domains that no record accounts for.
func (b *book) count(s *control.State) {
	if ratio := s.Site().VMs.CPURatio; ratio != b.ratio {
		for n := range s.Nodes() {
			b.recount[n.Name] = n.Facts.Hypervisor || b.recount[n.Name]
		}
		b.ratio = ratio
	}
	for name := range b.recount {
		n, err := s.Node(name)
		if err != nil {
			continue
		}
		var use fleet.Resources
		known := make(map[string]bool)
		for v, size := range b.byNode[name] {
			use, known[v.Guest.UUID] = use.Add(charge(s, size)), true
		}
		others := 0
		if survey := n.Survey(); survey != nil {
			for _, d := range survey.Domains {
				if !known[d.UUID] {
					use, others = use.Add(charge(s, d.Size)), others+1
				}
			}
		}
		s.SetGuests(n, len(known), others, use)
	}
	clear(b.recount)
}

// Review implements control.Reviewer.
func (b *book) Review(tx *control.Tx) {
	maps.Copy(b.due, b.watching)
	clear(b.watching)
	for len(b.due) > 0 {
		due := slices.SortedFunc(maps.Keys(b.due), func(x, y *live) int { return x.Created.Compare(y.Created) })
		clear(b.due)
		for _, v := range due {
			if b.vms[v.Guest.ID] == v {
				b.advance(siteOf(tx, ostler), v)
			}
		}
	}
	b.count(tx.State)
}

// advance takes a VM as far as it can go without a reply, and records it.
func (b *book) advance(s site, v *live) {
	b.count(s.State)
	s.forgetRemovedNodes(v)
	for v.Work != nil || s.observe(v) {
		if !s.drive(v) {
			break
		}
	}
	for _, e := range v.news {
		s.Emit(e)
	}
	v.news = nil
	b.index(v)
	b.count(s.State)
	if v.save(s.SQL, s.Now); v.gone() {
		delete(b.vms, v.Guest.ID)
	}
}

// remind has a VM looked at again at a time.
func (s site) remind(v *live, at time.Time) {
	if !v.wake.IsZero() && !v.wake.After(at) {
		return
	}
	v.wake = at
	s.At(at, func(tx *control.Tx) {
		if v.wake.Equal(at) {
			v.wake = time.Time{}
			s.touch(tx.State, v)
		}
	})
}

// Surveyed implements control.Driver.
func (b *book) Surveyed(tx *control.Tx, n *control.Node, restarted bool) {
	b.recount[n.Name] = true
	for v := range b.byNode[n.Name] {
		if w := v.Work; restarted && w != nil && slices.Contains(w.nodes(), n.Name) {
			v.interrupt("the agent or libvirt of "+n.Name+" restarted", false)
			v.asked = time.Time{}
			tx.Interrupt(tx.Operation(w.ID))
		}
		b.touch(tx.State, v)
	}
}

// FleetChanged implements control.Watcher.
func (b *book) FleetChanged(n *control.Node) {
	if n == nil { // those that wait on the whole fleet are watching anyway
		return
	}
	b.recount[n.Name] = true
	for v := range b.byNode[n.Name] {
		b.due[v] = struct{}{}
	}
}

// Workload implements control.Weighed. A VM's runs are its attempts to boot.
func (b *book) Workload(run *fleet.Run) (fleet.Workload, time.Time) {
	v := b.vms[run.Work]
	return workload(v.Guest), v.Created
}
