package vm

import "github.com/ostler-fleet/ostler/internal/fleet"

// The task states that decisions name. They are Nova's.
const (
	taskDeleting   = "deleting"
	taskRestoring  = "restoring"
	taskOffloading = "shelving_offloading"
	taskMigrating  = "migrating"
	taskConfirming = "resize_confirming"
	taskReverting  = "resize_reverting"
)

// A planner adds steps to a work's plan, under one task state after another.
type planner struct {
	*Work
	task string
}

func (p *planner) in(task string) *planner { p.task = task; return p }

// add adds a step on the new copy, and returns it to be amended.
func (p *planner) add(verb fleet.Verb, disk ...fleet.Disk) *Step {
	p.Plan = append(p.Plan, Step{Verb: verb, Task: p.task, Node: p.After.Node})
	step := &p.Plan[len(p.Plan)-1]
	if len(disk) > 0 {
		step.Disk = disk[0]
	}
	return step
}

// old adds a step on the old copy.
func (p *planner) old(verb fleet.Verb, disk ...fleet.Disk) *Step {
	step := p.add(verb, disk...)
	step.Node, step.Old = p.Before.Node, true
	return step
}

// tidy has every node that the operation touches give up what the record no longer has there.
func (p *planner) tidy(force bool) {
	for _, node := range p.nodes() {
		step := p.add(fleet.Tidy)
		step.Node, step.Force = node, force
	}
}

// start starts the guest from its record, whatever an earlier operation may have left in its definition.
func (p *planner) start() {
	if p.WasPower != fleet.PowerSuspended || len(p.Plan) > 0 {
		p.add(fleet.Define)
	}
	p.add(fleet.Start)
}

// launch makes the new copy the VM, starts it if it is to run, and tidies up.
func (p *planner) launch(run bool) {
	p.add(fleet.Define).Commit = true
	if run {
		p.add(fleet.Start)
	}
	p.tidy(false)
}

func (p *planner) each(verb fleet.Verb, disks []fleet.Disk) {
	for _, disk := range disks {
		p.add(verb, disk)
	}
}

func (p *planner) export(disks []fleet.Disk) {
	for _, disk := range disks {
		p.old(fleet.Export, disk)
	}
}

// furnish gives the new node all that the guest needs but its disks.
func (p *planner) furnish() {
	p.add(fleet.Fetch, p.After.Guest.Root)
	p.add(fleet.Network)
}

func (p *planner) boot() {
	g := p.After.Guest
	p.in("block_device_mapping").each(fleet.Import, g.Volumes)
	p.in("networking").add(fleet.Network)
	p.in("spawning").add(fleet.Fetch, g.Root)
	p.add(fleet.Create, g.Root)
	p.add(fleet.Define).Commit = true
	p.add(fleet.Start)
}

// delete sends the given volumes to the server first.
func (p *planner) delete(volumes []fleet.Disk) {
	if p.in(taskDeleting); p.Before.Node != "" {
		p.old(fleet.Stop).Force = len(volumes) == 0 // a volume deserves a clean shutdown
		p.export(volumes)
		p.old(fleet.Undefine).Commit = true
	}
	p.tidy(true)
}

func (p *planner) rescue() {
	disk := *p.After.Guest.Rescue
	p.in("rescuing").add(fleet.Fetch, disk)
	p.add(fleet.Create, disk)
	p.old(fleet.Stop)
	p.launch(true)
}

func (p *planner) unrescue() {
	p.in("unrescuing").old(fleet.Stop)
	p.launch(true)
}

func (p *planner) rebuild() {
	root := p.After.Guest.Root
	p.in("rebuild").add(fleet.Fetch, root)
	p.old(fleet.Stop)
	p.in("rebuild_block_device_mapping").add(fleet.Create, root)
	p.add(fleet.Network)
	p.in("rebuild_spawning").launch(p.Was != Stopped)
}

// capture makes an image, whose file has the operation's id until it is whole and on the server.
func (p *planner) capture(task, uploading string) {
	file := fleet.Disk{File: "capture-" + p.ID + ".qcow2"}
	p.in(task).add(fleet.Capture, file)
	p.in(uploading).add(fleet.Export, file)
	p.tidy(false)
}

// move stops the guest, and makes its new copy from the old. Its tasks are those of preparing, sending, receiving and finishing.
func (p *planner) move(tasks [4]string, between State) {
	old, g := p.Before.Guest, p.After.Guest
	p.in(tasks[0]).furnish()
	p.in(tasks[1]).old(fleet.Stop)
	if p.After.Node != p.Before.Node {
		p.export(old.Disks())
	}
	p.Plan[len(p.Plan)-1].Then = between
	if p.in(tasks[2]); p.After.Node != p.Before.Node {
		p.each(fleet.Import, g.Disks())
	} else {
		p.add(fleet.Copy, g.Root).From = old.Root.File
	}
	p.in(tasks[3]).launch(p.WasPower.Active())
}

// revert goes back to the disk as it was before the resize. Volumes come as they are now.
func (p *planner) revert() {
	p.in(taskReverting).old(fleet.Stop)
	if p.After.Node != p.Before.Node {
		p.export(p.Before.Guest.Volumes)
		p.each(fleet.Import, p.After.Guest.Volumes)
	}
	p.launch(p.WasPower.Active())
}

func (p *planner) migrateLive() {
	p.in(taskMigrating).furnish()
	p.each(fleet.Create, p.After.Guest.Disks())
	p.old(fleet.MigrateBegin)
	p.add(fleet.MigratePrepare)
	p.old(fleet.MigratePerform)
	p.add(fleet.MigrateFinish).Commit = true
	p.old(fleet.MigrateConfirm)
	p.afterMigration()
}

// afterMigration forces the source to go, since the destination has the guest.
func (p *planner) afterMigration() {
	p.in(taskMigrating).add(fleet.Define)
	p.old(fleet.Tidy).Force = true
}

func (p *planner) shelve() {
	p.in("shelve").old(fleet.Stop)
	p.in("shelving_image_uploading").export(p.Before.Guest.Disks())
	p.in(taskOffloading).old(fleet.Undefine).Commit = true
	p.tidy(false)
}

func (p *planner) unshelve() {
	p.in("unshelving").furnish()
	p.each(fleet.Import, p.After.Guest.Disks())
	p.add(fleet.Define).Commit = true
	p.add(fleet.Start)
}

func (p *planner) attach(volume fleet.Disk) {
	p.in("attaching").add(fleet.Import, volume)
	p.add(fleet.Attach, volume)
	p.add(fleet.Define).Commit = true
}

func (p *planner) detach(volume fleet.Disk) {
	p.in("detaching").old(fleet.Detach, volume)
	p.add(fleet.Define)
	p.old(fleet.Export, volume).Commit = true
	p.tidy(false)
}
