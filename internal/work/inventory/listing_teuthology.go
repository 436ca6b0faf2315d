package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// Dispatcher is the user who owns the imported locks of teuthology's queued jobs.
const Dispatcher = "teuthology"

var teuthologyFormat = listingFormat{"teuthology-lock --list --all", []string{"locked", "machine_type"}, readTeuthology}

type teuthologyNode struct {
	Name        string `json:"name" yaml:"name"`
	Description string `json:"description" yaml:"description"`
	Up          *bool  `json:"up" yaml:"up"`
	MachineType string `json:"machine_type" yaml:"machine_type"`
	IsVM        bool   `json:"is_vm" yaml:"is_vm"`
	OSType      string `json:"os_type" yaml:"os_type"`
	OSVersion   string `json:"os_version" yaml:"os_version"`
	Arch        string `json:"arch" yaml:"arch"`
	MACAddress  string `json:"mac_address" yaml:"mac_address"`
	HostKey     string `json:"ssh_pub_key" yaml:"ssh_pub_key"`
	Locked      bool   `json:"locked" yaml:"locked"`
	LockedBy    string `json:"locked_by" yaml:"locked_by"`
	LockedSince string `json:"locked_since" yaml:"locked_since"`
	VMHost      struct {
		Name string `json:"name" yaml:"name"`
	} `json:"vm_host" yaml:"vm_host"`
}

func readTeuthology(_ *Sheet, item Item) (entry api.NodeEntry, err error) {
	var n teuthologyNode
	if err := item.Decode(&n); err != nil {
		return entry, err
	}
	entry.Name, entry.ResourceClass = n.Name, &n.MachineType
	for _, p := range [][2]string{{OSType, n.OSType}, {OSVersion, n.OSVersion}, {Arch, n.Arch}, {MACAddress, n.MACAddress}, {HostKey, n.HostKey}} {
		setProperty(&entry.NodeChange, p[0], p[1])
	}
	if n.IsVM {
		setProperty(&entry.NodeChange, IsVM, "true")
		setProperty(&entry.NodeChange, VMHost, n.VMHost.Name)
	} else {
		entry.RemoveProperties = append(entry.RemoveProperties, IsVM, VMHost)
	}
	description := strings.TrimSpace(n.Description)
	switch {
	case n.Up == nil:
		entry.Hold = "never marked up in paddles"
	case !*n.Up && n.Locked: // its description is the lock's
		entry.Hold = "marked down in paddles"
	case !*n.Up:
		entry.Hold = cmp.Or(Clip(description, MaxReason), "marked down in paddles")
	}
	if !n.Locked {
		return entry, nil
	} else if n.LockedBy == "" {
		return entry, errors.New("the node is locked, and has no locked_by")
	}
	entry.Lease = &api.EntryLease{Owner: lockOwner(n.LockedBy), Holder: n.LockedBy, Description: n.Description}
	if n.LockedSince == "" {
		return entry, nil
	}
	for _, layout := range []string{time.DateTime, time.RFC3339, "2006-01-02T15:04:05"} {
		if entry.Lease.Since, err = time.Parse(layout, n.LockedSince); err == nil {
			return entry, nil
		}
	}
	return entry, fmt.Errorf("locked_since is %.40q, not a time such as 2026-01-31 23:59:00", n.LockedSince)
}

// lockOwner returns the user whose token will come to unlock a lock, or "" if no user could have that name.
func lockOwner(lockedBy string) string {
	login, _, _ := strings.Cut(lockedBy, "@")
	if strings.HasPrefix(login, "scheduled_") {
		return Dispatcher
	} else if fleet.CheckName("user", login) != nil {
		return ""
	}
	return login
}

// Clip cuts text to at most so many bytes.
func Clip(text string, most int) string { return strings.ToValidUTF8(text[:min(len(text), most)], "") }
