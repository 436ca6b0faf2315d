package fleet

import "time"

// A Call is one step of an operation that a hypervisor's agent carries out.
//
// A guest has one call at a time: a new one cancels the last, and waits until
// it has ended. A call whose ID has been seen is not made again, and its reply
// is repeated. But for those of a live migration, each is safe to make again
// under a new ID, whether it was finished or cut short at any point.
type Call struct {
	ID        string `json:"id"`
	Operation string `json:"operation"`
	Verb      Verb   `json:"verb"`
	Guest     Guest  `json:"guest"`

	// The rest is as each verb says.
	Disk        Disk          `json:"disk,omitzero"`
	From        string        `json:"from,omitempty"`
	Sum         string        `json:"sum,omitempty"`
	Keep        []Disk        `json:"keep,omitempty"`
	KeepDomain  bool          `json:"keep_domain,omitempty"`
	Force       bool          `json:"force,omitempty"`
	Grace       time.Duration `json:"grace,omitempty"`
	Accelerator string        `json:"accelerator,omitempty"` // auto, kvm or qemu
	Paused      bool          `json:"paused,omitempty"`
	Baton       Baton         `json:"baton,omitzero"`
}

// A Verb is what a call does.
type Verb string

// The verbs for files. A file appears under its name only when it is whole and on disk.
const (
	// Fetch puts the files of Disk's image in the guest's folder, from the node's cache or the server.
	Fetch Verb = "fetch"
	// Create makes Disk anew: an overlay on its image, which has been fetched, or an empty volume.
	Create Verb = "create"
	// Import makes Disk anew from the server's file with the checksum Sum, and grows it to its size.
	Import Verb = "import"
	// Copy makes Disk anew from the file From in the same folder, and grows it to its size.
	Copy Verb = "copy"
	// Export sends Disk's file to the server as it is, and replies with its Sum. No guest is writing it.
	Export Verb = "export"
	// Capture makes Disk a copy of the guest's first disk that needs no other file, whatever the guest's power state.
	Capture Verb = "capture"
	// Network writes the guest's cloud-init seed, with its name, key and address. The same guest always gets the same seed.
	Network Verb = "network"
	// Tidy removes every file but those that Keep needs, and the folder if that is none. Unless KeepDomain it first removes the
	// domain, which without Force it refuses to do to one that is active. It never removes a file that a domain still uses.
	Tidy Verb = "tidy"
)

// The verbs for domains. To ask for the state that a domain has already is no error.
const (
	// Fence ends all that is in flight for the guest, whichever agent began it: libvirt's jobs, and either end
	// of a live migration. An incoming domain that has not been finished vanishes; a source may be left paused.
	Fence Verb = "fence"
	// Define gives the domain the persistent definition of Guest, and leaves a live one as it is. For an adopted guest it writes only the metadata.
	Define Verb = "define"
	// Undefine removes a domain that is not active, and any managed save.
	Undefine Verb = "undefine"
	// Start has the domain run: from its managed save if it has one, and on from a pause.
	Start Verb = "start"
	// Stop asks a running guest to shut down, and destroys it after Grace. It discards any managed save.
	Stop  Verb = "stop"
	Pause Verb = "pause"
	// Unpause is Start for a domain that must be active already.
	Unpause Verb = "unpause"
	Save    Verb = "save"
	// Attach and Detach change the live domain, if there is one. Detach fails if the guest has not let go of Disk after Grace.
	Attach Verb = "attach"
	Detach Verb = "detach"
)

// The verbs of a live migration, in order: on the source, the destination, the source, and so on. Each passes its Baton to the next.
// The destination has been given empty disks. Memory and disks travel by way of the server. Paused says that the guest is to stay so.
const (
	MigrateBegin   Verb = "migrate-begin"
	MigratePrepare Verb = "migrate-prepare"
	MigratePerform Verb = "migrate-perform"
	MigrateFinish  Verb = "migrate-finish"
	MigrateConfirm Verb = "migrate-confirm"
)

// A Baton is what one step of a live migration hands to the next.
type Baton struct {
	Cookie []byte `json:"cookie,omitempty"`
	XML    string `json:"xml,omitempty"`
}

// A Reply says how a call ended. It travels with a survey that was taken after that.
type Reply struct {
	Call  string `json:"call"`
	Error string `json:"error,omitempty"` // one line for people
	Sum   string `json:"sum,omitempty"`
	Size  Bytes  `json:"-"` // of the disk with that Sum, as a guest sees it. The server fills it in.
	Baton Baton  `json:"baton,omitzero"`
}
