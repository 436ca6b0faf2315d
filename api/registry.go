package api

import (
	"fmt"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Registry says where a service's instances listen.
type Registry struct {
	Service string                `json:"service"`
	Version int                   `json:"version" doc:"It rises with each change."`
	Roles   map[string][]Endpoint `json:"roles" doc:"Each role's instances that are ready."`
	Booting map[string][]Endpoint `json:"booting" doc:"Those that are not yet, for peers that need each other to become so."`
}

// An Endpoint is where one instance listens.
type Endpoint struct {
	Index int            `json:"index"`
	Node  string         `json:"node"`
	Host  string         `json:"host"`
	Ports map[string]int `json:"ports"`
}

// Address returns the host and the named port, as net.Dial takes them.
func (e Endpoint) Address(port string) (string, error) {
	if e.Ports[port] == 0 {
		return "", fmt.Errorf("the instance has no port named %q", port)
	}
	return net.JoinHostPort(e.Host, strconv.Itoa(e.Ports[port])), nil
}

// Env returns the ready instances as lines that a shell can read.
func (r Registry) Env() string {
	var b strings.Builder
	set := func(value string, name ...string) {
		if !shellSafe.MatchString(value) {
			value = "'" + strings.ReplaceAll(value, "'", `'\''`) + "'"
		}
		fmt.Fprintf(&b, "%s=%s\n", strings.ToUpper(strings.ReplaceAll(r.Service+"_"+strings.Join(name, "_"), "-", "_")), value)
	}
	set(strconv.Itoa(r.Version), "version")
	for _, role := range slices.Sorted(maps.Keys(r.Roles)) {
		set(strconv.Itoa(len(r.Roles[role])), role, "count")
		addresses := make(map[string][]string)
		for _, e := range r.Roles[role] {
			index := strconv.Itoa(e.Index)
			set(e.Host, role, index, "host")
			for _, port := range slices.Sorted(maps.Keys(e.Ports)) {
				set(strconv.Itoa(e.Ports[port]), role, index, "port", port)
				address, _ := e.Address(port)
				addresses[port] = append(addresses[port], address)
			}
		}
		for _, port := range slices.Sorted(maps.Keys(addresses)) {
			set(strings.Join(addresses[port], ","), role, "addresses", port)
		}
	}
	return b.String()
}

var shellSafe = regexp.MustCompile(`^[\w.,:-]*$`)
