package inventory

import "github.com/ostler-fleet/ostler/internal/policy/match"

// The properties that lab tools keep up to date.
const (
	OSType     = "os_type"
	OSVersion  = "os_version"
	HostKey    = "ssh_pub_key"
	Arch       = match.CPUArch
	MACAddress = "mac_address"
)
