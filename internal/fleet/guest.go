package fleet

// A Guest is all that a hypervisor needs to define a VM. It is kept in the
// domain's metadata too, so a VM can be known again without the database. Its
// JSON is a stored format, and it is replaced, never changed in place.
type Guest struct {
	ID    string `json:"id"` // names its folder
	UUID  string `json:"uuid"`
	Site  string `json:"site"`
	Name  string `json:"name"`
	Owner string `json:"owner"`
	// Serial rises with each change, and tells the later of two copies.
	Serial int `json:"serial"`
	// Adopted is set for a domain that someone else defined. Its definition and its disks are left as they are.
	Adopted bool `json:"adopted,omitempty"`

	Flavor string    `json:"flavor,omitempty"`
	Size   Resources `json:"size"` // its CPU is a whole number of cores
	Root   Disk      `json:"root,omitzero"`
	// Rescue, if set, is booted as vda, and Root is then vdy.
	Rescue  *Disk  `json:"rescue,omitempty"`
	Volumes []Disk `json:"volumes,omitempty"`
	NIC     *NIC   `json:"nic,omitempty"`
	SSHKey  string `json:"ssh_key,omitempty"`
}

// A Disk is a qcow2 file in a guest's folder.
type Disk struct {
	// File carries the id of the operation or the volume that it belongs to, so a stale one is never taken for it.
	File string `json:"file"`
	Size Bytes  `json:"size"` // as the guest sees it
	// Image is what it is an overlay on. A volume has none.
	Image *Image `json:"image,omitempty"`
	// Volume is a volume's id, and Target its device, from vdb to vdx.
	Volume string `json:"volume,omitempty"`
	Target string `json:"target,omitempty"`
}

// An Image is what a disk starts from, as files named by their SHA-256.
type Image struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Sum    string `json:"sum"`
	Format string `json:"format"` // qcow2 or raw. It is never probed.
	Size   Bytes  `json:"size"`   // as a guest sees it
	// With a Kernel, that is booted directly, and the disk needs no boot loader.
	Kernel  string `json:"kernel,omitempty"`
	Initrd  string `json:"initrd,omitempty"`
	Cmdline string `json:"cmdline,omitempty"`
}

// Sums returns the checksums of the image's files. A nil image has none.
func (i *Image) Sums() (sums []string) {
	if i == nil {
		return nil
	}
	for _, sum := range []string{i.Sum, i.Kernel, i.Initrd} {
		if sum != "" {
			sums = append(sums, sum)
		}
	}
	return sums
}

// Disks returns all of the guest's disks that are in its folder.
func (g *Guest) Disks() (disks []Disk) {
	if g.Root.File != "" {
		disks = append(disks, g.Root)
	}
	if g.Rescue != nil {
		disks = append(disks, *g.Rescue)
	}
	return append(disks, g.Volumes...)
}

// A NIC is a guest's place on a bridge.
type NIC struct {
	Bridge  string   `json:"bridge"`
	MAC     string   `json:"mac"`
	Address string   `json:"address"` // with its prefix, as 10.0.0.5/24
	Gateway string   `json:"gateway,omitempty"`
	DNS     []string `json:"dns,omitempty"`
}

// A PowerState is what a hypervisor says of a domain.
type PowerState string

// The power states.
const (
	PowerNone      PowerState = "NIL"     // the hypervisor answers, and has no such domain
	PowerUnknown   PowerState = "NOSTATE" // it does not answer
	PowerRunning   PowerState = "RUNNING"
	PowerPaused    PowerState = "PAUSED"
	PowerSuspended PowerState = "SUSPENDED" // it is shut off, with a managed save
	PowerShutdown  PowerState = "SHUTDOWN"
	PowerCrashed   PowerState = "CRASHED" // it is shut off, since QEMU died or the guest panicked
)

// Active reports whether the guest has a process.
func (p PowerState) Active() bool { return p == PowerRunning || p == PowerPaused }

// A Domain is a guest as its hypervisor has it.
type Domain struct {
	UUID  string     `json:"uuid"`
	Name  string     `json:"name"`
	Power PowerState `json:"power"`
	Size  Resources  `json:"size"`
	// Transient is set if it has no persistent definition, as an incoming one has not.
	Transient bool `json:"transient,omitempty"`
	// Guest is from the metadata of its persistent definition, or of its live one if it has no other. Other people's domains have none.
	Guest *Guest `json:"guest,omitempty"`
}

// A Survey is all that a hypervisor has at one moment. Surveys are sent in the order in which they are taken.
type Survey struct {
	// Instance is new whenever calls may have been cut short: at each start of the agent, and each new connection to libvirt.
	Instance string `json:"instance"`
	// Trouble says why libvirt does not answer, if it does not. The rest is then empty, and means nothing.
	Trouble string   `json:"trouble,omitempty"`
	Domains []Domain `json:"domains,omitempty"`
	Folders []string `json:"folders,omitempty"` // the ids of the guests that have one
}

// Domain returns the domain with a UUID, whose power is PowerNone if there is none.
func (s *Survey) Domain(uuid string) Domain {
	for _, d := range s.Domains {
		if d.UUID == uuid {
			return d
		}
	}
	return Domain{UUID: uuid, Power: PowerNone}
}
