package paddles

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/work/inventory"
)

// lockable returns the nodes that a lease could ever have, by name.
func (s *server) lockable() ([]node, error) {
	nodes, err := view(s, func(state *control.State) ([]node, error) {
		nodes := []node{}
		for n := range state.Nodes() {
			if !n.Inventory.Runner && !n.Facts.InKubernetes() {
				nodes = append(nodes, present(state, n))
			}
		}
		return nodes, nil
	})
	slices.SortFunc(nodes, func(a, b node) int { return fleet.CompareNames(a.Name, b.Name) })
	return nodes, err
}

// number reads a parameter that is a count.
func number(query url.Values, name string, otherwise int) (int, error) {
	if query.Get(name) == "" {
		return otherwise, nil
	}
	n, err := strconv.ParseUint(query.Get(name), 10, 31)
	if err != nil {
		return 0, invalid("%s must be an integer", name)
	}
	return int(n), nil
}

func (s *server) listNodes(c call) (any, error) {
	query := c.URL.Query()
	count, err := number(query, "count", 0)
	if err != nil {
		return nil, err
	}
	for _, name := range []string{"locked", "up"} {
		if flag, err := strconv.ParseBool(query.Get(name)); err == nil {
			query.Set(name, strconv.FormatBool(flag))
		} else if query.Get(name) != "" {
			return nil, invalid("%s must be 1 or 0", name)
		}
	}
	nodes, err := s.lockable()
	nodes = slices.DeleteFunc(nodes, func(n node) bool { return !n.passes(query) })
	if count > 0 {
		nodes = nodes[:min(count, len(nodes))]
	}
	return nodes, err
}

func (n node) passes(query url.Values) bool {
	is := func(name, value string) bool { return cmp.Or(query.Get(name), value) == value }
	types := query.Get("machine_type")
	return (types == "" || slices.Contains(strings.Split(types, "|"), text(n.MachineType))) &&
		is("locked", strconv.FormatBool(n.Locked)) && is("up", strconv.FormatBool(n.Up)) &&
		is("locked_by", text(n.LockedBy)) && is("os_type", text(n.OSType)) && is("os_version", text(n.OSVersion))
}

func (s *server) machineTypes(call) (any, error) {
	nodes, err := s.lockable()
	types := []string{}
	for _, n := range nodes {
		if n.MachineType != nil {
			types = append(types, *n.MachineType)
		}
	}
	slices.Sort(types)
	return slices.Compact(types), err
}

func (s *server) getNode(c call) (any, error) {
	return view(s, func(state *control.State) (any, error) {
		n, err := c.node(state)
		if err != nil {
			return nil, err
		}
		return present(state, n), nil
	})
}

// A field is text that may be left out. Null clears it, as empty text does.
type field struct {
	given bool
	value string
}

func (f *field) UnmarshalJSON(data []byte) error {
	var number json.Number // as YAML makes of a version or an id
	if f.given = true; data[0] != '"' && json.Unmarshal(data, &number) == nil {
		f.value = number.String()
		return nil
	}
	return json.Unmarshal(data, &f.value)
}

// An update is the body that creates or changes a node.
type update struct {
	Name        field `json:"name"`
	Description field `json:"description"`
	Up          *bool `json:"up"`
	Locked      *bool `json:"locked"`
	LockedBy    field `json:"locked_by"`
	MachineType field `json:"machine_type"`
	IsVM        *bool `json:"is_vm"`
	VMHost      field `json:"vm_host"`
	OSType      field `json:"os_type"`
	OSVersion   field `json:"os_version"`
	Arch        field `json:"arch"`
	MACAddress  field `json:"mac_address"`
	HostKey     field `json:"ssh_pub_key"`
}

func is(flag *bool, value bool) bool { return flag != nil && *flag == value }

func (u update) properties() map[string]string {
	properties := make(map[string]string)
	for name, f := range map[string]field{
		inventory.OSType: u.OSType, inventory.OSVersion: u.OSVersion, inventory.Arch: u.Arch,
		inventory.MACAddress: u.MACAddress, inventory.HostKey: u.HostKey, inventory.VMHost: u.VMHost,
	} {
		if f.given {
			properties[name] = f.value
		}
	}
	if is(u.IsVM, true) {
		properties[inventory.IsVM] = "true"
	} else if u.IsVM != nil {
		properties[inventory.IsVM] = ""
	}
	return properties
}

// amendment says what an update means for a node as it stands.
func (u update) amendment(n *control.Node) inventory.Amendment {
	// An inventory update, which is known by its name, says up whatever has happened to the node.
	a := inventory.Amendment{Properties: u.properties(), Down: is(u.Up, false), Up: is(u.Up, true) && !u.Name.given}
	if u.MachineType.given {
		a.Class = &u.MachineType.value
	}
	t := n.Tenant()
	var words, were inventory.Wording
	if t != nil {
		were = inventory.Wording{Holder: t.Holder, Description: t.Description}
		if words = were; u.LockedBy.value != "" && u.LockedBy.value != holder(t) {
			words.Holder = u.LockedBy.value
		}
	}
	switch said := u.Description.value; {
	case !u.Description.given:
	case a.Down: // the node may have gone to another job, whose supervisor needs the lease's to stay
		a.Reason = said
	case t != nil:
		words.Description = said
	case len(n.Holds) > 0 && !a.Up:
		a.Reason = said
	default:
		a.Properties[inventory.Note] = said
	}
	if words != were {
		a.Lease = &words
	}
	return a
}

func (s *server) updateNode(c call) (any, error) {
	var u update
	if err := c.decode(&u); err != nil {
		return nil, err
	}
	braked, err := s.write(c, func(tx *control.Tx) (any, error) {
		n, err := c.node(tx.State)
		if err != nil {
			return nil, fleet.Refuse(fleet.NotFound, "attempted to update a non-existent node")
		}
		if t := n.Tenant(); is(u.Locked, t == nil) || u.Locked != nil && t != nil && cmp.Or(u.LockedBy.value, holder(t)) != holder(t) {
			return nil, forbidden("an update cannot lock or unlock a node").Try("use %s/nodes/%s/lock/", prefix, n.Name)
		}
		return inventory.Amend(tx, c.user, n, u.amendment(n))
	})
	if err == nil && braked != "" {
		err = forbidden("the node is suspect, and not down, since %s", braked).Try("ask an admin to mark it down")
	}
	return struct{}{}, err
}

func (u update) entry() (api.NodeEntry, error) {
	entry := api.NodeEntry{Name: u.Name.value, NodeChange: api.NodeChange{ResourceClass: &u.MachineType.value, Properties: u.properties()}}
	if is(u.Up, false) {
		entry.Hold = cmp.Or(inventory.Clip(strings.TrimSpace(u.Description.value), inventory.MaxReason), inventory.Unexplained)
	}
	switch {
	case entry.Name == "":
		return entry, invalid("could not find required key: 'name'")
	case is(u.Locked, true) && u.LockedBy.value == "":
		return entry, noHolder("lock")
	case is(u.Locked, true):
		entry.Lease = &api.EntryLease{Holder: u.LockedBy.value, Description: u.Description.value}
	case entry.Hold == "":
		entry.Properties[inventory.Note] = u.Description.value
	}
	maps.DeleteFunc(entry.Properties, func(_, value string) bool { return value == "" })
	return entry, nil
}

func (s *server) createNode(c call) (any, error) {
	var u update
	if err := c.decode(&u); err != nil && len(c.body) > 0 {
		return nil, err
	}
	entry, err := u.entry()
	if err != nil {
		return nil, err
	}
	return s.write(c, func(tx *control.Tx) (any, error) {
		if find(tx.State, entry.Name) != nil {
			return nil, invalid("Node with name %s already exists", entry.Name)
		}
		_, err := inventory.AddNode(tx, c.user.Name, entry)
		return struct{}{}, err
	})
}

func (s *server) deleteNode(c call) (any, error) {
	return s.write(c, func(tx *control.Tx) (any, error) {
		n, err := c.node(tx.State)
		if err != nil {
			return nil, err
		}
		return struct{}{}, tx.RemoveNode(n.Name, c.user.Name, false)
	})
}
