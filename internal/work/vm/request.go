package vm

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A request is an operation that is being planned. It changes nothing until it is begun.
type request struct {
	planner
	api.VMAction
	vm   *VM
	site site
}

func newRequest(id, name string, v *VM, at site) *request {
	w := &Work{ID: id, Name: name, Goal: v.State, Before: v.Copy, After: v.Copy, Was: v.State, WasPower: v.Power, WasKept: v.Kept, Began: at.Now}
	w.After.Guest.Serial++
	return &request{planner: planner{Work: w}, vm: v, site: at}
}

func (r *request) reboot() error {
	if r.in("rebooting"); r.Hard {
		r.in("rebooting_hard")
	}
	if r.Was != Rescued && r.Was != Resized {
		r.Goal = Active
	}
	r.add(fleet.Stop).Force = r.Hard
	r.start()
	return nil
}

func (r *request) planDelete() error {
	r.After.Node, r.After.Guest.NIC, r.After.Guest.Volumes = "", nil, nil
	if r.Force {
		r.delete(nil)
	} else {
		r.delete(r.Before.Guest.Volumes)
	}
	return nil
}

// overlay returns a new disk over the image that is asked for, or else the VM's own.
func (r *request) overlay(kind string, least fleet.Bytes) (disk fleet.Disk, err error) {
	disk = fleet.Disk{File: diskFile(kind, r.ID), Image: r.Before.Guest.Root.Image}
	if r.Image != "" {
		// A name means first what it means to the VM's owner, whoever asks.
		owner := r.site
		owner.user = fleet.User{Name: r.Before.Guest.Owner, Role: fleet.RoleUser}
		if disk.Image, err = owner.image(r.Image); err != nil {
			disk.Image, err = r.site.image(r.Image)
		}
		if err != nil {
			return disk, err
		}
	}
	disk.Size = max(least, disk.Image.Size)
	return disk, nil
}

func diskFile(kind, id string) string { return kind + "-" + id + ".qcow2" }

func (r *request) planRescue() error {
	disk, err := r.overlay("rescue", 0)
	r.After.Guest.Rescue = &disk
	r.rescue()
	return err
}

func (r *request) planRebuild() (err error) {
	if r.After.Guest.Root, err = r.overlay("disk", r.Before.Guest.Root.Size); r.Was == Error {
		r.Goal, r.After.Guest.Rescue = Active, nil
	}
	r.rebuild()
	return err
}

func (r *request) planSnapshot() (err error) {
	task := "image_snapshot"
	if r.WasPower == fleet.PowerRunning {
		task = "image_live_snapshot"
	}
	r.capture(task, "image_uploading")
	r.Work.Image, err = r.site.newImage(r.vm, r.ID, kindSnapshot, r.Name)
	return err
}

// defaultRotation is how many backups of one series a VM keeps, until one of them says otherwise.
const defaultRotation = 7

func (r *request) planBackup() (err error) {
	if r.Rotation < 0 {
		return fleet.Refuse(fleet.Invalid, "a VM cannot keep %d backups", r.Rotation).Try("keep 1 or more")
	}
	series := cmp.Or(r.Series, "backup")
	if err := checkName("series of backups", series); err != nil {
		return err
	}
	r.capture("image_backup", "image_backup")
	name := fmt.Sprintf("%s-%s-%s-%s", r.vm.Guest.Name, series, r.site.Now.UTC().Format("20060102-150405"), r.ID[:4])
	if r.Work.Image, err = r.site.newImage(r.vm, r.ID, kindBackup, cmp.Or(r.Name, name)); err == nil {
		r.Work.Image.Series, r.Work.Image.Rotation = series, cmp.Or(r.Rotation, r.site.lastRotation(r.vm.Guest.ID, series), defaultRotation)
	}
	return err
}

func (r *request) planResize() (err error) {
	if r.VMSize == (api.VMSize{}) {
		return fleet.Refuse(fleet.Invalid, "the resize does not say to what").Try("give a flavor, or cpu, memory or disk")
	}
	if r.After, err = r.site.sized(r.After, r.VMSize); err != nil {
		return err
	}
	if old, g := r.Before.Guest, &r.After.Guest; g.Size == old.Size && g.Root.Size == old.Root.Size && g.Flavor == old.Flavor {
		return fleet.Refuse(fleet.Conflict, "VM %s has that size already", g.Name).Try("to move it, run: ostler vm migrate %s", g.Name)
	}
	r.After.Guest.Root.File = diskFile("disk", r.ID)
	if r.After.Node, err = r.site.place(r.vm, r.After, r.To, nil); err != nil {
		return err
	}
	r.move([4]string{"resize_prep", "resize_migrating", "resize_migrated", "resize_finish"}, Stopped)
	return nil
}

func (r *request) planConfirm() error {
	r.Goal = ""
	r.in(taskConfirming).tidy(false)
	return nil
}

func (r *request) planRevert() error {
	serial := r.After.Guest.Serial
	r.After, r.Goal = *r.vm.Kept, ""
	r.After.Guest.Serial = serial
	r.revert()
	return nil
}

func (r *request) planMigrate() (err error) {
	if r.After.Node, err = r.site.place(r.vm, r.After, r.To, []string{r.Before.Node}); err != nil {
		return err
	}
	if r.Work.Name == opMigrateLive {
		r.migrateLive()
	} else {
		r.move([4]string{taskMigrating, taskMigrating, taskMigrating, taskMigrating}, "")
	}
	return nil
}

func (r *request) planUnshelve() (err error) {
	// Only a restore can have given what it has to another.
	for _, other := range r.site.vms {
		if g := &r.After.Guest; other.VM == r.vm {
			continue
		} else if i := slices.IndexFunc(g.Volumes, func(d fleet.Disk) bool { return other.hasVolume(d.Volume) }); i >= 0 {
			name := r.site.volumes[g.Volumes[i].Volume].Name
			return fleet.Refuse(fleet.Conflict, "VM %s has been given %s's volume %s since the backup that was restored", other.Guest.Name, g.Name, name).
				Try("delete %s, or first run: ostler volume detach %s", g.Name, name)
		} else if g.NIC != nil && other.Guest.NIC != nil && g.NIC.Address == other.Guest.NIC.Address {
			if g.NIC, err = r.site.network(*g); err != nil {
				return err
			}
		}
	}
	r.After.Node, err = r.site.place(r.vm, r.After, r.To, nil)
	r.unshelve()
	return err
}

func (r *request) planAttach() error {
	g := &r.After.Guest
	disk, err := r.site.volumeDisk(g, r.Volume)
	g.Volumes, r.Resumes = append(slices.Clip(g.Volumes), disk), true
	r.attach(disk)
	return err
}

func (r *request) planDetach() error {
	volume, err := r.site.volume(r.Volume)
	if err != nil {
		return err
	}
	g := &r.After.Guest
	i := slices.IndexFunc(g.Volumes, func(d fleet.Disk) bool { return d.Volume == volume.ID })
	if i < 0 {
		return fleet.Refuse(fleet.Conflict, "VM %s does not have volume %s", g.Name, volume.Name).Try("see who has it with: ostler volume list")
	}
	r.detach(g.Volumes[i])
	g.Volumes, r.Resumes = slices.Delete(slices.Clone(g.Volumes), i, i+1), true
	return nil
}
