package agent

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ostler-fleet/ostler/internal/link"
)

// prefer puts the address that answered first, for next time.
func (id *identity) prefer(address string) {
	id.linked = address
	if i := slices.Index(id.Addresses, address); i >= 0 {
		id.Addresses[0], id.Addresses[i] = id.Addresses[i], id.Addresses[0]
	}
}

// ways returns the addresses to try. The one whose link has just ended comes last, since a frozen server would keep the agent waiting.
func (id *identity) ways() (ways []string) {
	for _, address := range slices.Concat(id.Addresses, id.Servers) {
		if !slices.Contains(ways, address) {
			ways = append(ways, address)
		}
	}
	if i := slices.Index(ways, id.linked); i >= 0 && len(id.Servers) > 1 {
		ways = append(slices.Delete(ways, i, i+1), id.linked)
	}
	return ways
}

// findLeader tries each address once, and next after a standby the one that it names.
func (id *identity) findLeader(dial func(address string) error) error {
	var tried []string
	var failures []error
	for ways := id.ways(); len(ways) > 0; {
		address := ways[0]
		if ways = ways[1:]; slices.Contains(tried, address) {
			continue
		}
		err := dial(address)
		if err == nil || errors.Is(err, link.ErrRevoked) {
			return err
		} else if elsewhere, ok := errors.AsType[*link.Elsewhere](err); ok {
			id.Servers, err = slices.Sorted(slices.Values(elsewhere.Servers)), fmt.Errorf("%s: %w", address, err)
			if ways = slices.Concat(ways, elsewhere.Servers); elsewhere.Led {
				ways = slices.Concat(elsewhere.Servers[:1], ways)
			}
		}
		tried, failures = append(tried, address), append(failures, err)
	}
	return errors.Join(failures...)
}

// learn takes the addresses of the site's servers.
func (a *agent) learn(servers []string) {
	a.identity.Servers = slices.Sorted(slices.Values(servers))
	// A full disk must not keep a node from reporting.
	if err := a.identity.save(); err != nil {
		a.opts.Log.Warn("the agent's flags and servers could not be kept for its next start", "error", err)
	}
}
