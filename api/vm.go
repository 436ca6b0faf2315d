package api

import "time"

// A VM is a virtual machine.
type VM struct {
	ID         string  `json:"id"`
	Name       string  `json:"name"`
	Owner      string  `json:"owner"`
	State      string  `json:"vm_state" doc:"building, active, stopped, paused, suspended, rescued, resized, shelved, soft_deleted, deleted or error."`
	TaskState  *string `json:"task_state" doc:"How far its operation has come. Null if none is in hand."`
	PowerState string  `json:"power_state" doc:"RUNNING, PAUSED, SUSPENDED, SHUTDOWN or CRASHED; NIL if it has no domain, and NOSTATE if its node does not answer."`
	Node       string  `json:"node"`
	UUID       string  `json:"uuid" doc:"Of its domain."`
	Adopted    bool    `json:"adopted,omitempty" doc:"Someone else defined its domain and its disks."`

	Image       string           `json:"image"`
	Flavor      string           `json:"flavor"`
	CPU         int              `json:"cpu"`
	MemoryBytes int64            `json:"memory_bytes"`
	DiskBytes   int64            `json:"disk_bytes"`
	Address     string           `json:"address"`
	MAC         string           `json:"mac"`
	Volumes     []AttachedVolume `json:"volumes" nullable:"false"`

	Operation *VMOperation  `json:"operation,omitempty" doc:"The one that has not ended."`
	Waiting   string        `json:"waiting,omitempty"`
	Fault     string        `json:"fault,omitempty" doc:"What last went wrong, until its next operation."`
	Owed      []OwedCleanUp `json:"owed" nullable:"false"`
	ReclaimAt time.Time     `json:"reclaim_at,omitzero" doc:"When a soft-deleted VM is deleted."`
	CreatedAt time.Time     `json:"created_at"`
}

// A VMDetail is a VM with its attempts to boot.
type VMDetail struct {
	VM
	Boots []Run `json:"boots" nullable:"false"`
}

// An AttachedVolume is a volume as its VM has it.
type AttachedVolume struct {
	Name   string `json:"name"`
	Device string `json:"device" doc:"Its path in a Linux guest."`
}

// An OwedCleanUp is what a node has yet to give up of a VM.
type OwedCleanUp struct {
	Node   string `json:"node"`
	Reason string `json:"reason"`
}

// A VMSize says how large a VM is to be. The rest override the flavor.
type VMSize struct {
	Flavor string `json:"flavor,omitempty"`
	CPU    string `json:"cpu,omitempty" example:"2"`
	Memory string `json:"memory,omitempty" example:"4Gi"`
	Disk   string `json:"disk,omitempty" example:"20Gi"`
}

// A VMBoot asks for a new VM.
type VMBoot struct {
	Name  string `json:"name"`
	Image string `json:"image"`
	VMSize
	Volumes []string `json:"volumes,omitempty" nullable:"false"`
	SSHKey  string   `json:"ssh_key,omitempty" doc:"A public key, as one line."`
	On      string   `json:"on,omitempty" doc:"The only node that will do."`
}

// A VMAction asks for an operation on a VM.
type VMAction struct {
	Action string `json:"action" doc:"start, stop, reboot, pause, unpause, suspend, resume, delete, soft-delete, restore, rescue, unrescue, rebuild, snapshot, backup, resize, confirm, revert, migrate, live-migrate, shelve, unshelve, attach or detach; or cancel, for the one under way."`
	Force  bool   `json:"force,omitempty" doc:"Of delete: give up what has been written to its volumes, rather than fetch it from the node."`
	Hard   bool   `json:"hard,omitempty" doc:"Of stop and reboot: cut the power at once."`
	Image  string `json:"image,omitempty" doc:"Of rescue and rebuild. By default, the VM's own."`
	VMSize
	To       string `json:"to,omitempty" doc:"Of resize, the migrations and unshelve: the only node that will do."`
	Name     string `json:"name,omitempty" doc:"Of snapshot and backup: the new image's."`
	Series   string `json:"series,omitempty" example:"daily" doc:"Of backup: those that are rotated together."`
	Rotation int    `json:"rotation,omitempty" doc:"Of backup: how many of the series to keep. By default, as many as last time, or 7."`
	Volume   string `json:"volume,omitempty" doc:"Of attach and detach."`
}

// A VMOperation is a change to a VM, as the journal has it.
type VMOperation struct {
	ID        string   `json:"id"`
	VM        string   `json:"vm" doc:"Its id."`
	Name      string   `json:"name"`
	State     State    `json:"state" doc:"running, succeeded, failed or cancelled."`
	TaskState string   `json:"task_state,omitempty"`
	Steps     []VMStep `json:"steps" nullable:"false" doc:"Those that have begun."`
	Waiting   string   `json:"waiting,omitempty"`
	Parked    bool     `json:"parked,omitempty" doc:"A node that it needs has been silent for the whole grace period. It goes on when that is back."`
	Error     string   `json:"error,omitempty"`
	Result    string   `json:"result,omitempty" doc:"The images that it has made and removed."`
}

// A VMStep is one call to a hypervisor.
type VMStep struct {
	Name  string `json:"name"`
	Node  string `json:"node"`
	State State  `json:"state" doc:"cancelled means that it was interrupted."`
	Error string `json:"error,omitempty"`
}

// A VMAdoption asks for a domain to be taken over.
type VMAdoption struct {
	Node   string `json:"node"`
	Domain string `json:"domain" doc:"Its name or UUID."`
	Name   string `json:"name,omitempty" doc:"For the VM. By default, the domain's."`
	Owner  string `json:"owner,omitempty"`
}

// A Domain is a guest on a hypervisor that is not a VM of the site's.
type Domain struct {
	Node        string `json:"node"`
	Name        string `json:"name"`
	UUID        string `json:"uuid"`
	PowerState  string `json:"power_state"`
	CPU         int    `json:"cpu"`
	MemoryBytes int64  `json:"memory_bytes"`
}

// A VMUsage is what one owner's VMs and volumes take. A VM that is on two nodes takes room on both.
type VMUsage struct {
	Owner       string `json:"owner"`
	VMs         int    `json:"vms"`
	CPU         int    `json:"cpu"`
	MemoryBytes int64  `json:"memory_bytes"`
	Volumes     int    `json:"volumes"`
	VolumeBytes int64  `json:"volume_bytes"`
}

// A RecoveryRow says what recovery: settle makes of an interrupted operation.
type RecoveryRow struct {
	Operation      string `json:"operation"`
	TaskState      string `json:"task_state"`
	VMState        string `json:"vm_state"`
	PowerState     string `json:"power_state"`
	Cleanup        string `json:"cleanup"`
	RecoveredState string `json:"recovered_state"`
	Note           string `json:"note"`
}

// A RestoreRow says what restore mode makes of a VM.
type RestoreRow struct {
	PowerState     string `json:"power_state"`
	RecoveredState string `json:"recovered_state"`
}
