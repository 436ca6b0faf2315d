package paddles

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/work/inventory"
	"github.com/ostler-fleet/ostler/internal/work/lease"
)

// A claim is whom a caller says that a lock is for, and what for.
type claim struct {
	LockedBy    string `json:"locked_by"`
	Description string `json:"description"`
}

func noHolder(verb string) error { return invalid("Cannot %s without specifying locked_by", verb) }

func (s *server) setLock(c call) (any, error) {
	var body struct {
		claim
		Locked *bool `json:"locked"`
	}
	if err := c.decode(&body); err != nil {
		return nil, err
	} else if body.Locked == nil {
		return nil, invalid("could not find required key: 'locked'")
	}
	return s.write(c, func(tx *control.Tx) (any, error) {
		n, err := c.node(tx.State)
		if err != nil {
			return nil, err
		}
		if *body.Locked {
			err = body.lock(tx, c.user, n)
		} else {
			err = body.unlock(tx, c.user, n)
		}
		return present(tx.State, n).lock, err
	})
}

func (c claim) lock(tx *control.Tx, user fleet.User, n *control.Node) error {
	switch t := n.Tenant(); {
	case t != nil && user.Manages(t.Owner) && c.Description != "" && c == claim{holder(t), t.Description}:
		return nil // a repeat
	case t != nil:
		return forbidden("Cannot lock an already-locked node")
	case c.LockedBy == "":
		return noHolder("lock")
	}
	_, err := lease.Take(tx, user, lease.Ask{Names: []string{n.Name}, Holder: c.LockedBy, Description: c.Description})
	return err
}

// unlock checks the caller's words against each lock, which keeps the jobs of one token off each other's nodes.
func (c claim) unlock(tx *control.Tx, user fleet.User, nodes ...*control.Node) error {
	for _, n := range nodes {
		switch t := n.Tenant(); {
		case t == nil:
			return forbidden("Cannot unlock an already-unlocked node")
		case c.LockedBy == "":
			return noHolder("unlock")
		case c.LockedBy != holder(t):
			return forbidden("Cannot unlock - locked_by values must match")
		case c.Description != "" && c.Description != t.Description:
			return forbidden("Cannot unlock - description values must match")
		}
	}
	return lease.ReleaseNodes(tx, user, nodes)
}

// decodeWith decodes a body that must have the given keys and, if exactly, no others.
func (c call) decodeWith(target any, exactly bool, keys ...string) error {
	var given map[string]json.RawMessage
	if err := c.decode(&given); err != nil {
		return err
	}
	if exactly && len(given) != len(keys) || slices.ContainsFunc(keys, func(key string) bool { return given[key] == nil }) {
		return invalid("must pass these fields: %s", strings.Join(keys, ", "))
	}
	return c.decode(target)
}

func (s *server) lockMany(c call) (any, error) {
	var body struct {
		claim
		Count       int    `json:"count"`
		MachineType string `json:"machine_type"`
		OSType      string `json:"os_type"`
		OSVersion   field  `json:"os_version"`
		Arch        string `json:"arch"`
	}
	switch err := c.decodeWith(&body, false, "machine_type", "description", "locked_by", "count"); {
	case err != nil:
		return nil, err
	case body.Count < 1:
		return nil, invalid("cannot lock less than 1 node")
	case strings.Trim(body.MachineType, "|") == "":
		return nil, invalid("must specify machine_type")
	case body.LockedBy == "":
		return nil, noHolder("lock")
	}
	ask := lease.Ask{
		Count: body.Count, Classes: strings.FieldsFunc(body.MachineType, func(r rune) bool { return r == '|' }), Holder: body.LockedBy, Description: body.Description,
		Properties: map[string]string{inventory.OSType: body.OSType, inventory.OSVersion: body.OSVersion.value, inventory.Arch: body.Arch},
	}
	maps.DeleteFunc(ask.Properties, func(_, value string) bool { return value == "" })
	return s.write(c, func(tx *control.Tx) (any, error) {
		l, err := lease.Take(tx, c.user, ask)
		if short, ok := errors.AsType[*lease.Shortage](err); ok { // the status on which the client waits and asks again
			return nil, fleet.Refuse(fleet.Unavailable, "only %d nodes available", short.Free)
		}
		var nodes []node
		for _, name := range l.Nodes {
			nodes = append(nodes, present(tx.State, find(tx.State, name)))
		}
		return nodes, err
	})
}

func (s *server) unlockMany(c call) (any, error) {
	var body struct {
		claim
		Names json.RawMessage `json:"names"`
	}
	var names []string
	if err := c.decodeWith(&body, true, "names", "locked_by"); err != nil {
		return nil, err
	} else if json.Unmarshal(body.Names, &names) != nil {
		return nil, invalid("'names' must be a list")
	}
	return s.write(c, func(tx *control.Tx) (any, error) {
		var nodes []*control.Node
		for _, name := range names {
			n := find(tx.State, name)
			if n == nil || slices.Contains(nodes, n) {
				return nil, invalid("Could not find all nodes!")
			}
			nodes = append(nodes, n)
		}
		err := body.unlock(tx, c.user, nodes...)
		locks := []lock{}
		for _, n := range nodes {
			locks = append(locks, present(tx.State, n).lock)
		}
		return locks, err
	})
}
