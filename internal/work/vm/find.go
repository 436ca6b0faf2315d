package vm

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

func (b *book) named(name string) *live {
	for _, v := range b.vms {
		if v.Guest.Name == name && v.State != Deleted {
			return v
		}
	}
	return nil
}

// firstMet returns the items that pass the first of the tests that any passes.
func firstMet[T any](all []T, tests ...func(T) bool) (found []T) {
	for _, passes := range tests {
		for _, item := range all {
			if passes(item) {
				found = append(found, item)
			}
		}
		if found != nil {
			break
		}
	}
	return found
}

// shortestPrefix keeps a mistyped name, such as db, from being taken for the start of a VM's id.
const shortestPrefix = 4

// find returns the VM that has a name, or else the only one whose id has that start.
func (b *book) find(ref string) (*live, error) {
	if v := cmp.Or(b.vms[ref], b.named(ref)); v != nil {
		return v, nil
	}
	// What has the name now is deleted, and still owes clean-up.
	switch found := firstMet(slices.Collect(maps.Values(b.vms)), func(v *live) bool {
		return v.Guest.Name == ref || len(ref) >= shortestPrefix && strings.HasPrefix(v.Guest.ID, ref)
	}); {
	case len(found) == 1:
		return found[0], nil
	case slices.ContainsFunc(found, func(v *live) bool { return v.Guest.Name != ref }):
		return nil, fleet.Refuse(fleet.Conflict, "%q starts the ids of several VMs", ref).Try("give more of the id")
	}
	return nil, fleet.Refuse(fleet.NotFound, "there is no VM named %.80q", ref).Try("see the VMs with: ostler vm list")
}

// findImage returns the image that a user means: their own of that name, or a public one, or for an admin anyone's, or one by its id.
func (s site) findImage(ref string) (*Image, error) {
	found := firstMet(s.imagesByAge(),
		func(i *Image) bool { return i.Name == ref && i.Owner == s.user.Name },
		func(i *Image) bool { return i.Name == ref && i.Public },
		func(i *Image) bool { return i.Name == ref && s.user.Manages(i.Owner) },
		func(i *Image) bool { return abbreviates(ref, i.ID) && (i.Public || s.user.Manages(i.Owner)) })
	switch len(found) {
	case 0:
		return nil, fleet.Refuse(fleet.NotFound, "there is no image named %.80q that %s may use", ref, s.user.Name).Try("see the images with: ostler image list")
	case 1:
		return found[0], nil
	}
	var choices []string
	for _, i := range found {
		choices = append(choices, i.ID+" ("+i.Owner+"'s)")
	}
	return nil, fleet.Refuse(fleet.Conflict, "%d images are named %.80q", len(found), ref).Try("name one by its id: %s", strings.Join(choices, ", "))
}

// volume returns the volume that a user means, by its name or else by its id, if it is theirs to change.
func (s site) volume(ref string) (*Volume, error) {
	found := firstMet(s.volumesByName(), func(v *Volume) bool { return v.Name == ref }, func(v *Volume) bool { return abbreviates(ref, v.ID) })
	switch {
	case found == nil:
		return nil, fleet.Refuse(fleet.NotFound, "there is no volume named %.80q", ref).Try("see the volumes with: ostler volume list")
	case len(found) > 1 && found[0].Name != ref:
		return nil, fleet.Refuse(fleet.Conflict, "%q starts the ids of several volumes", ref).Try("give more of the id")
	}
	return found[0], s.user.Authorise("use", "volume "+found[0].Name, found[0].Owner)
}

// abbreviates reports whether ref is as much of an id as tables show, or more.
func abbreviates(ref, id string) bool {
	return len(ref) >= fleet.ShortIDLength && strings.HasPrefix(id, ref)
}
