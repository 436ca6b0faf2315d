package libvirt

import (
	"bytes"
	"encoding/xml"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/fat12"
	"github.com/google/go-cmp/cmp"

	"github.com/ostler-fleet/ostler/internal/agent/hypervisor"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestParseURI(t *testing.T) {
	t.Setenv("XDG_RUNTIME_DIR", "/run/user/7")
	for uri, socket := range map[string]string{
		"qemu:///system":                     "/run/libvirt/libvirt-sock",
		"qemu:///session":                    "/run/user/7/libvirt/libvirt-sock",
		"qemu+unix:///system?socket=/a/sock": "/a/sock",

		"system": "", "qemu://system": "", "qemu:///other": "", "qemu+ssh://host/system": "", "xen:///system": "", "%": "",
		"qemu:///system?socket=sock": "", "qemu:///system?sock=/a": "", "fake:///tmp": "",
	} {
		e, err := ParseURI(uri)
		if refusal := new(fleet.Refusal); socket == "" && (!errors.As(err, &refusal) || refusal.Remedy == "") {
			t.Errorf("%s: %v, want a refusal with a remedy", uri, err)
		} else if socket != "" && (err != nil || e.sockets[len(e.sockets)-1] != socket) {
			t.Errorf("%s: %+v, %v", uri, e, err)
		}
	}
}

const markup = `</cmdline>]]><a b='&amp;"'>`

var machine = hypervisor.Machine{Dir: "/a/guests/1", Accelerator: "qemu", Guest: fleet.Guest{
	ID: "1e3", UUID: "11111111-2222-4333-8444-555555555555", Name: "no", Owner: markup + "\x00\n", SSHKey: "ssh-rsa A \"b\": #c\nruncmd: [x]\n",
	Root: fleet.Disk{File: "root", Image: &fleet.Image{Sum: "s", Kernel: "k", Cmdline: markup}},
	NIC:  &fleet.NIC{Bridge: "br0", MAC: "52:54:00:12:34:56", Address: "10.0.0.5/24", Gateway: "10.0.0.1", DNS: []string{"10.0.0.2"}},
}}

func TestADefinitionKeepsTextAsTextAndMoves(t *testing.T) {
	elsewhere := machine
	elsewhere.Dir = "/b"
	var desc description
	if err := xml.Unmarshal([]byte(must(rehome(must(domainXML(machine)), elsewhere))), &desc); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(&machine.Guest, desc.guest()) + cmp.Diff([]string{"/b/image-k", "/b/root", "/b/seed.img", "/b/console.log"}, desc.files()); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
	if desc.UUID = "another"; desc.guest() != nil {
		t.Error("a clone is taken for its original")
	}
}

func TestTheSeed(t *testing.T) {
	write := func(t *testing.T, path string) []byte {
		if err := (disks{}).WriteSeed(path, machine.Guest); err != nil {
			t.Fatal(err)
		}
		return must(os.ReadFile(path))
	}
	path := filepath.Join(t.TempDir(), "seed")
	now := write(t, path)
	synctest.Test(t, func(t *testing.T) { // whose clock is years behind
		if !bytes.Equal(now, write(t, path)) {
			t.Error("the seed depends on the time")
		}
	})

	storage := must(file.OpenFromPath(path, true))
	defer storage.Close()
	volume := must(fat12.Read(storage, seedSize, 0, 0))
	const want = `cidata
instance-id: "1e3"
local-hostname: "no"
public-keys:
- "ssh-rsa A \"b\": #c"
- "runcmd: [x]"
version: 2
ethernets:
  eth0:
    match:
      macaddress: "52:54:00:12:34:56"
    set-name: eth0
    addresses:
    - "10.0.0.5/24"
    routes:
    - to: "0.0.0.0/0"
      via: "10.0.0.1"
    nameservers:
      addresses:
      - "10.0.0.2"
`
	got := strings.TrimSpace(volume.Label()) + "\n" + string(must(volume.ReadFile("meta-data"))) + string(must(volume.ReadFile("network-config")))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestCheckHeader(t *testing.T) {
	external := append([]byte("QFI\xfb\x00\x00\x00\x03"), make([]byte, 72)...)
	external[79] = 4
	for words, data := range map[string][]byte{"not in qcow2 format": []byte("text"), "data in another file": external} {
		path := filepath.Join(t.TempDir(), "disk")
		if err := errors.Join(os.WriteFile(path, data, 0o600), checkHeader(path)); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%v, want %q", err, words)
		}
	}
}
