package rig

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// A Guest is the files of a tiny guest that boots in 128 MiB. On its console it prints:
//
//	SEED meta-data: instance-id: "..."           for each line of its seed's files
//	DISK root boots=2 sectors=131072             for each disk, at boot or when it appears
//	GUEST-READY mac=... address=10.0.0.5/24 boot=ID
//	tick 7 boot=ID disks=root:2,VOLUME:1         twice a second
//
// A disk is named by its serial: root, rescue or a volume's id. Its count rises each
// time that it appears, but for the root of a guest that is being rescued.
type Guest struct {
	Disk, Kernel, Initrd string // the disk is an empty qcow2 of 64 MiB
	Cmdline              string
}

// TinyGuest returns the guest, which it builds once from the kernel that .ci/run has fetched.
func TinyGuest(t testing.TB) Guest {
	t.Helper()
	RequireLibvirt(t)
	cache, _ := os.UserCacheDir() // without one there is no kernel either
	cache = filepath.Join(cache, "ostler-ci")
	deb := filepath.Join(cache, "guest-kernel.deb")
	kernel, err := os.Stat(deb)
	Require(t, err == nil, "Debian's cloud kernel at "+deb+", which .ci/run fetches")
	script, init := libvirtFile("make-guest"), libvirtFile("init")
	version := sha256.Sum256(fmt.Append(nil, script, init, kernel.Size(), kernel.ModTime().Unix()))
	dir := filepath.Join(cache, fmt.Sprintf("guest-%x", version[:8]))
	g := Guest{filepath.Join(dir, "disk.qcow2"), filepath.Join(dir, "vmlinuz"), filepath.Join(dir, "initrd"), "console=ttyS0 quiet no_timer_check"}
	if _, err := os.Stat(dir); err == nil {
		return g
	}

	draft, err := os.MkdirTemp(cache, "draft-")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(draft)
	if err := os.WriteFile(filepath.Join(draft, "init"), []byte(init), 0o600); err != nil {
		t.Fatal(err)
	}
	if out, err := exec.Command("bash", "-c", script, "make-guest", deb, filepath.Join(draft, "init"), draft).CombinedOutput(); err != nil {
		t.Fatalf("build the guest: %v\n%s", err, out)
	}
	if err := os.Rename(draft, dir); err != nil && !os.IsExist(err) { // another package's tests may have been quicker
		t.Fatal(err)
	}
	return g
}

// A Tick is one line of the tiny guest's counter.
type Tick struct {
	Count int
	Boot  string         // new at each cold start
	Disks map[string]int // the boot counts, by serial
}

var tickSyntax = regexp.MustCompile(`tick (\d+) boot=([0-9a-f-]{36}) disks=(\S*)\r?\n`)

// LastTick returns the last whole tick in a console log, or one whose Count is 0.
func LastTick(console string) Tick {
	tick := Tick{Disks: make(map[string]int)}
	all := tickSyntax.FindAllStringSubmatch(console, -1)
	if all == nil {
		return tick
	}
	last := all[len(all)-1]
	tick.Count, _ = strconv.Atoi(last[1])
	tick.Boot = last[2]
	for disk := range strings.SplitSeq(last[3], ",") {
		if name, count, found := strings.Cut(disk, ":"); found {
			tick.Disks[name], _ = strconv.Atoi(count)
		}
	}
	return tick
}
