package cli

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/disk"
)

// knownServers is the file in which one command leaves for the next what it has learnt of a site's servers.
// It is named for the token too, so that another site at the same URL is never sent to them.
type knownServers string

func knownServersOf(p client.Profile) knownServers {
	home, err := client.Home()
	if err != nil {
		return ""
	}
	return knownServers(filepath.Join(home, client.KnownServersFolder, fmt.Sprintf("%.12x", sha256.Sum256([]byte(p.URL+" "+p.Token)))))
}

// read returns the site's id, and then the addresses.
func (k knownServers) read() []string {
	text, _ := os.ReadFile(string(k))
	return strings.Fields(string(text))
}

// addTo returns a profile with these servers too.
func (k knownServers) addTo(p client.Profile) client.Profile {
	if known := k.read(); len(known) > 0 {
		p.SiteID, p.Servers = known[0], slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.Servers, known[1:]))))
	}
	return p
}

// write does its best: a client that can keep nothing still works while its first server answers.
func (k knownServers) write(site string, addresses []string) {
	known := append([]string{site}, slices.Sorted(slices.Values(addresses))...)
	if k != "" && site != "" && !slices.Equal(known, k.read()) && os.MkdirAll(filepath.Dir(string(k)), 0o700) == nil {
		_ = disk.WriteFile(string(k), []byte(strings.Join(known, "\n")+"\n"), 0o600)
	}
}
