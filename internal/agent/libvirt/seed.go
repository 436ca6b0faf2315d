package libvirt

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"strings"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/fat12"
	"go.yaml.in/yaml/v4"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

const (
	seedLabel = "cidata" // by which cloud-init finds a NoCloud seed
	seedSize  = 256 << 10
)

// A text is always quoted, since cloud-init's YAML takes no for false, and some MAC addresses for numbers.
type text string

func (t text) MarshalYAML() (any, error) {
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: strings.ToValidUTF8(string(t), "?")}, nil
}

type metaData struct {
	Instance text   `yaml:"instance-id"`
	Hostname text   `yaml:"local-hostname"`
	Keys     []text `yaml:"public-keys,omitempty"`
}

type networkConfig struct {
	Version   int                 `yaml:"version"`
	Ethernets map[string]ethernet `yaml:"ethernets"`
}

type ethernet struct {
	Match struct {
		MAC text `yaml:"macaddress"`
	} `yaml:"match"`
	Name        string  `yaml:"set-name"`
	Addresses   []text  `yaml:"addresses"`
	Routes      []route `yaml:"routes,omitempty"`
	Nameservers struct {
		Addresses []text `yaml:"addresses"`
	} `yaml:"nameservers,omitempty"`
}

type route struct {
	To  text `yaml:"to"`
	Via text `yaml:"via"`
}

func networkOf(nic *fleet.NIC) networkConfig {
	if nic == nil {
		return networkConfig{Version: 2}
	}
	e := ethernet{Name: "eth0", Addresses: []text{text(nic.Address)}}
	e.Match.MAC = text(strings.ToLower(nic.MAC))
	if gateway, err := netip.ParseAddr(nic.Gateway); err == nil && gateway.Is6() {
		e.Routes = []route{{"::/0", text(nic.Gateway)}}
	} else if err == nil {
		e.Routes = []route{{"0.0.0.0/0", text(nic.Gateway)}}
	}
	for _, server := range nic.DNS {
		e.Nameservers.Addresses = append(e.Nameservers.Addresses, text(server))
	}
	return networkConfig{Version: 2, Ethernets: map[string]ethernet{e.Name: e}}
}

func (disks) WriteSeed(path string, guest fleet.Guest) error {
	meta := metaData{Instance: text(guest.ID), Hostname: text(guest.Name)}
	for line := range strings.Lines(guest.SSHKey) {
		if key := strings.TrimSpace(line); key != "" {
			meta.Keys = append(meta.Keys, text(key))
		}
	}
	metaText, metaErr := yaml.Dump(meta, yaml.WithLineWidth(-1))
	networkText, networkErr := yaml.Dump(networkOf(guest.NIC), yaml.WithLineWidth(-1))
	if err := errors.Join(metaErr, networkErr); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	err = writeFAT(f, []seedFile{{"meta-data", metaText}, {"network-config", networkText}, {"user-data", []byte("#cloud-config\n{}\n")}})
	if err := errors.Join(err, f.Close()); err != nil {
		return fmt.Errorf("write the cloud-init seed: %w", err)
	}
	return nil
}

type seedFile struct {
	name string
	data []byte
}

func writeFAT(f *os.File, files []seedFile) error {
	if err := f.Truncate(seedSize); err != nil {
		return err
	}
	volume, err := fat12.Create(file.New(f, false), seedSize, 0, 0, seedLabel, true)
	if err != nil {
		return err
	}
	for _, sf := range files {
		w, err := volume.OpenFile("/"+sf.name, os.O_RDWR|os.O_CREATE)
		if err != nil {
			return err
		}
		_, err = w.Write(sf.data)
		if err := errors.Join(err, w.Close()); err != nil {
			return err
		}
	}
	return clearDates(f, int64(volume.DataStart()))
}

// clearDates gives every entry of the root folder FAT's first date, which the library cannot do for the label.
// A migration does not copy the seed, so the one that the destination writes must be the same to the byte.
func clearDates(f *os.File, end int64) error {
	const entrySize, entryCountAt, longName, firstDate = 32, 17, 0x0f, 1<<5 | 1
	head := make([]byte, end)
	if _, err := io.ReadFull(io.NewSectionReader(f, 0, end), head); err != nil {
		return err
	}
	root := head[len(head)-entrySize*int(binary.LittleEndian.Uint16(head[entryCountAt:])):]
	for ; len(root) > 0 && root[0] != 0; root = root[entrySize:] {
		if root[11] != longName {
			clear(root[13:26])
			root[16], root[18], root[24] = firstDate, firstDate, firstDate
		}
	}
	_, err := f.WriteAt(head, 0)
	return err
}
