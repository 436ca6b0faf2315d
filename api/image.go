package api

import "time"

// An Image is what a VM's disk starts from.
type Image struct {
	ID        string    `json:"id" doc:"Of a snapshot or a backup, that of the operation that made it."`
	Name      string    `json:"name"`
	Kind      string    `json:"kind" doc:"image, snapshot or backup."`
	Owner     string    `json:"owner"`
	Public    bool      `json:"public" doc:"Any user may boot it."`
	VM        string    `json:"vm,omitempty" doc:"The VM that it was made from."`
	Series    string    `json:"series,omitempty"`
	Format    string    `json:"format" doc:"qcow2 or raw."`
	SizeBytes int64     `json:"size_bytes" doc:"As a guest sees it."`
	Checksum  string    `json:"checksum" doc:"SHA-256."`
	Kernel    bool      `json:"kernel" doc:"It has a kernel of its own, which is booted directly."`
	Missing   bool      `json:"missing,omitempty" doc:"The server lacks one of its files, as after a restore."`
	CreatedAt time.Time `json:"created_at"`
}

// A File is one that the server has been sent.
type File struct {
	Checksum string `json:"checksum" doc:"SHA-256."`
}

// A NewImage names the files of an image, each by the checksum with which it has just been sent.
type NewImage struct {
	Name    string `json:"name"`
	Disk    string `json:"disk"`
	Kernel  string `json:"kernel,omitempty"`
	Initrd  string `json:"initrd,omitempty"`
	Cmdline string `json:"cmdline,omitempty"`
}

// A Volume is a disk that outlives VMs.
type Volume struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	Owner     string    `json:"owner"`
	SizeBytes int64     `json:"size_bytes"`
	VM        string    `json:"vm" doc:"The VM that has it."`
	Doubt     string    `json:"doubt,omitempty" doc:"Why it may lack what was last written to it."`
	CreatedAt time.Time `json:"created_at"`
}

// A NewVolume asks for an empty volume.
type NewVolume struct {
	Name string `json:"name"`
	Size string `json:"size" example:"20Gi"`
}
