package ansible

import (
	"net/netip"
	"slices"
	"strings"
)

// Target returns which of a job's nodes a log's host is. names gives what each
// node is known by: its name and its address. A host that could be two nodes is neither.
func Target(host string, names map[string][]string) (node string, ok bool) {
	if _, ok := names[host]; ok {
		return host, true
	}
	if host = bare(host); host == "" {
		return "", false
	}
	var named, addressed, shortened []string
	for node, others := range names {
		known := []string{bare(node)}
		for _, name := range others {
			known = append(known, bare(name))
		}
		switch {
		case known[0] == host:
			named = append(named, node)
		case slices.Contains(known, host):
			addressed = append(addressed, node)
		case differsByDomain(host, known):
			shortened = append(shortened, node)
		}
	}
	for _, nodes := range [][]string{named, addressed, shortened} {
		if len(nodes) == 1 {
			return nodes[0], true
		} else if len(nodes) > 1 {
			break
		}
	}
	return "", false
}

func bare(host string) string {
	return strings.ToLower(strings.TrimSuffix(host[strings.LastIndex(host, "@")+1:], "."))
}

// differsByDomain reports whether host is one of a node's names with a domain
// put on or taken off, and the node is not known to be in another domain.
func differsByDomain(host string, known []string) (found bool) {
	short, _, _ := strings.Cut(host, ".")
	for _, name := range known {
		switch {
		case name == "" || isIP(name) || isIP(host):
		case strings.HasPrefix(name, host+"."), strings.HasPrefix(host, name+"."):
			found = true
		case strings.HasPrefix(name, short+"."):
			return false
		}
	}
	return found
}

func isIP(name string) bool {
	_, err := netip.ParseAddr(name)
	_, errWithPort := netip.ParseAddrPort(name)
	return err == nil || errWithPort == nil
}
