package vm

import (
	"fmt"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/work/machine"
)

// defaultSize is that of a VM that is given none.
var defaultSize = fleet.Resources{CPU: fleet.Core, Memory: fleet.GiB}

func (s site) checkNewName(name string) error {
	if s.named(name) != nil {
		return fleet.Refuse(fleet.Conflict, "there is a VM named %s already", name).Try("choose another name")
	}
	return checkName("VM", name)
}

// uuidOf returns the UUID of a domain that ostler defines.
func uuidOf(id, site string) string {
	h := id + site
	return fmt.Sprintf("%s-%s-%s-%s-%s", h[:8], h[8:12], h[12:16], h[16:20], h[20:])
}

// Boot makes a VM, and begins to boot it. One that no node has room for is refused.
func Boot(tx *control.Tx, user fleet.User, ask api.VMBoot) (api.VMOperation, error) {
	s, id, op := siteOf(tx, user), store.NewID(), store.NewID()
	if err := s.checkNewName(ask.Name); err != nil {
		return api.VMOperation{}, err
	}
	if node := s.unheard(); node != "" && tx.Restoring() {
		return api.VMOperation{}, fleet.Refuse(fleet.Conflict, "the site is in restore mode, and %s may have VMs and addresses that it does not know", node).Try("see what is left with: ostler restore status")
	}
	key := strings.TrimSpace(ask.SSHKey)
	if problems := (machine.Image{SSHKey: key}).Check(); problems != nil {
		return api.VMOperation{}, fleet.RefuseProblems(problems)
	}
	image, err := s.image(ask.Image)
	if err != nil {
		return api.VMOperation{}, err
	}
	v := &VM{State: Building, Power: fleet.PowerNone, Created: tx.Now}
	v.Guest = fleet.Guest{
		ID: id, UUID: uuidOf(id, tx.Stamp().Site), Site: tx.Stamp().Site, Name: ask.Name, Owner: user.Name, Size: defaultSize, SSHKey: key,
		Root: fleet.Disk{File: diskFile("disk", op), Image: image, Size: image.Size},
	}
	if v.Copy, err = s.sized(v.Copy, ask.VMSize); err != nil {
		return api.VMOperation{}, err
	}
	for _, name := range ask.Volumes {
		disk, err := s.volumeDisk(&v.Guest, name)
		if err != nil {
			return api.VMOperation{}, err
		}
		v.Guest.Volumes = append(v.Guest.Volumes, disk)
	}
	if v.Guest.NIC, err = s.network(v.Guest); err != nil {
		return api.VMOperation{}, err
	}
	r := newRequest(op, opBoot, v, s)
	if r.After.Node, err = s.place(v, v.Copy, ask.On, nil); err != nil {
		return api.VMOperation{}, err
	}
	r.Goal, r.On = Active, ask.On
	r.boot()
	l := s.open(v)
	s.begin(l, r.Work, "from image "+image.Name)
	return s.started(l), nil
}

// started makes an operation's first move, and returns it.
func (s site) started(v *live) api.VMOperation {
	op := s.Operation(v.Work.ID)
	s.advance(siteOf(s.Tx, ostler), v)
	return PresentOperation(s.State, *op)
}

// Act begins an operation on a VM.
func Act(tx *control.Tx, user fleet.User, ref string, action api.VMAction) (api.VMOperation, error) {
	s := siteOf(tx, user)
	v, err := s.find(ref)
	if err != nil {
		return api.VMOperation{}, err
	}
	if err := user.Authorise("change", "VM "+v.Guest.Name, v.Guest.Owner); err != nil {
		return api.VMOperation{}, err
	}
	if action.Action == opCancel {
		err = s.cancel(v)
	} else {
		err = s.act(v, action, "")
	}
	if err != nil {
		return api.VMOperation{}, err
	}
	return s.started(v), nil
}

func (s site) cancel(v *live) error {
	switch name := v.Guest.Name; {
	case v.Work == nil:
		return fleet.Refuse(fleet.Conflict, "VM %s has no operation under way", name).Try("see it with: ostler vm show %s", name)
	case !v.cancel(s.user.Name):
		return fleet.Refuse(fleet.Conflict, "it is too late to cancel the %s of VM %s", v.Work.Name, name).Try("wait for its end with: ostler vm wait %s", name)
	}
	v.tellBy(s.user.Name, "vm.cancelling", "asked to cancel its %s", v.Work.Name)
	v.asked = time.Time{}
	s.Interrupt(s.Operation(v.Work.ID))
	return nil
}

func (s site) act(v *live, action api.VMAction, why string) error {
	name, old, deleting := v.Guest.Name, v.Work, action.Action == opDelete
	n, _ := s.Node(v.Node)
	switch {
	case v.Unverified && (v.Node != "" || !deleting):
		return fleet.Refuse(fleet.Conflict, "VM %s has not been found on any hypervisor since the restore", name).Try("see what is left with: ostler restore status")
	case old != nil && old.Name == opCleanUp && deleting: // what is owed is paid afterwards
	case old != nil && old.Name == opCleanUp && v.State != Deleted:
		return fleet.Refuse(fleet.Unavailable, "VM %s is being cleaned up after", name).Try("try again in a moment")
	case old != nil && (!deleting || !action.Force && (old.Parked == "" || len(old.Before.Guest.Volumes)+len(old.After.Guest.Volumes) > 0)):
		return fleet.Refuse(fleet.Conflict, "VM %s is in the midst of %s", name, old.Name).Try("wait for it with: ostler vm wait %s, or undo it with: ostler vm cancel %[1]s", name)
	case n != nil && n.Survey() == nil && !deleting:
		silence, _ := n.Unsurveyed()
		return fleet.Refuse(fleet.Unavailable, "VM %s is on %s, and %s", name, n.Name, silence).Try("try again when the node is back")
	}
	w, err := plan(store.NewID(), v.VM, action, s)
	if err != nil {
		return err
	}
	if old != nil { // the deletion does all that was owed
		for _, node := range old.nodes() {
			if node != v.Node {
				v.owe(Debt{Node: node, Force: true, Why: "the VM is deleted"})
			}
		}
		s.abandon(v, "the VM is being deleted")
	}
	if v.Unverified || deleting && action.Force && v.Node != "" {
		s.doubtVolumes(v, "it may be older than it was when "+name+" last had it")
	}
	v.Unverified, v.Lost, v.Revivals = false, false, 0
	s.begin(v, w, why)
	return nil
}

// Console returns the agent that has a VM's console log, and the VM's id.
func Console(s *control.State, user fleet.User, ref string) (agent, id string, err error) {
	v, err := bookOf(s).find(ref)
	if err != nil {
		return "", "", err
	} else if err := user.Authorise("read the console of", "VM "+v.Guest.Name, v.Guest.Owner); err != nil {
		return "", "", err
	}
	n, _ := s.Node(v.Node)
	switch {
	case v.Guest.Adopted:
		return "", "", fleet.Refuse(fleet.Conflict, "VM %s was adopted, and its console is where its own definition says", v.Guest.Name).Try("on %s, use: virsh console %s", v.Node, v.Guest.UUID)
	case n == nil:
		return "", "", fleet.Refuse(fleet.Conflict, "VM %s is %s, and on no node", v.Guest.Name, v.State).Try("see it with: ostler vm show %s", v.Guest.Name)
	}
	return n.Agent, v.Guest.ID, nil
}
