package vm

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

// A Volume is a disk that outlives VMs. It is on its VM's node, or on the server while it has none. Its JSON is a stored format.
type Volume struct {
	ID      string      `json:"id"`
	Name    string      `json:"name"`
	Owner   string      `json:"owner"`
	Size    fleet.Bytes `json:"size"`
	Created time.Time   `json:"created"`
	// Sum is of its latest copy on the server. It has none until a guest has had it.
	Sum string `json:"sum,omitempty"`
	// Doubt says why that copy may lack what was last written.
	Doubt string `json:"doubt,omitempty"`
}

// holder returns the VM that has a volume, or is about to, or nil. That is never recorded apart from the VM, so no volume can be left attached to nothing.
func (b *book) holder(volume string) (holder *live) {
	for _, v := range b.vms {
		if v.hasVolume(volume) && (holder == nil || v.Node != "") { // after a restore, a shelved VM may believe that it has it too
			holder = v
		}
	}
	return holder
}

func (b *book) volumesByName() []*Volume {
	return slices.SortedFunc(maps.Values(b.volumes), func(x, y *Volume) int { return cmp.Or(fleet.CompareNames(x.Name, y.Name), cmp.Compare(x.ID, y.ID)) })
}

// freeVolume is volume for one that no VM may have, nor any domain that is yet to be adopted.
func (s site) freeVolume(ref string) (*Volume, error) {
	volume, err := s.volume(ref)
	if err != nil {
		return nil, err
	}
	if v := s.holder(volume.ID); v != nil {
		return nil, fleet.Refuse(fleet.Conflict, "VM %s has volume %s", v.Guest.Name, volume.Name).Try("first run: ostler volume detach %s", volume.Name)
	}
	for _, d := range s.strangers(s.State) {
		if d.Guest != nil && slices.ContainsFunc(d.Guest.Volumes, func(disk fleet.Disk) bool { return disk.Volume == volume.ID }) {
			return nil, fleet.Refuse(fleet.Conflict, "domain %s on %s has volume %s", d.Name, d.node, volume.Name).Try("first run: ostler vm adopt %s %s", d.node, d.Name)
		}
	}
	if node := s.unheard(); node != "" && s.Restoring() {
		return nil, fleet.Refuse(fleet.Conflict, "the site is in restore mode, and a VM on %s may have volume %s", node, volume.Name).Try("see what is left with: ostler restore status")
	}
	return volume, nil
}

// volumeDisk returns the disk that a volume would be to a guest.
func (s site) volumeDisk(g *fleet.Guest, ref string) (fleet.Disk, error) {
	volume, err := s.freeVolume(ref)
	if err != nil {
		return fleet.Disk{}, err
	} else if slices.ContainsFunc(g.Volumes, func(d fleet.Disk) bool { return d.Volume == volume.ID }) {
		return fleet.Disk{}, fleet.Refuse(fleet.Invalid, "volume %s is named twice", volume.Name).Try("name it once")
	}
	for letter := 'b'; letter <= 'x'; letter++ {
		if target := "vd" + string(letter); !slices.ContainsFunc(g.Volumes, func(d fleet.Disk) bool { return d.Target == target }) {
			return fleet.Disk{File: diskFile("volume", volume.ID), Size: volume.Size, Volume: volume.ID, Target: target}, nil
		}
	}
	return fleet.Disk{}, fleet.Refuse(fleet.Conflict, "VM %s has %d volumes, which is the most", g.Name, len(g.Volumes)).Try("detach one")
}

func (s site) storeVolume(id, sum string) {
	volume := s.volumes[id]
	volume.Sum, volume.Doubt = sum, ""
	s.putVolume(volume)
}

func (s site) doubtVolume(id, why string) {
	volume := s.volumes[id]
	volume.Doubt = why
	s.putVolume(volume)
}

func (s site) doubtVolumes(v *live, why string) {
	for _, d := range v.Guest.Volumes {
		s.doubtVolume(d.Volume, why)
	}
}

// CreateVolume makes an empty volume, which takes no room until a guest writes to it.
func CreateVolume(tx *control.Tx, user fleet.User, ask api.NewVolume) (api.Volume, error) {
	s := siteOf(tx, user)
	size, err := parseDisk(ask.Size)
	if err := cmp.Or(checkName("volume", ask.Name), err); err != nil {
		return api.Volume{}, err
	}
	if slices.ContainsFunc(s.volumesByName(), func(v *Volume) bool { return v.Name == ask.Name }) {
		return api.Volume{}, fleet.Refuse(fleet.Conflict, "there is a volume named %s already", ask.Name).Try("choose another name")
	}
	volume := &Volume{ID: store.NewID(), Name: ask.Name, Owner: user.Name, Size: size, Created: tx.Now}
	s.putVolume(volume)
	tx.Emit(fleet.Event{Kind: "volume.created", Actor: user.Name, Message: "volume " + volume.Name + ", of " + size.String()})
	return s.presentVolume(volume), nil
}

// DeleteVolume forgets a volume that no VM has, and so its data.
func DeleteVolume(tx *control.Tx, user fleet.User, ref string) (api.Volume, error) {
	s := siteOf(tx, user)
	volume, err := s.freeVolume(ref)
	if err != nil {
		return api.Volume{}, err
	}
	s.dropVolume(volume)
	tx.Emit(fleet.Event{Kind: "volume.deleted", Actor: user.Name, Message: "volume " + volume.Name})
	return s.presentVolume(volume), nil
}

// Volumes lists the volumes, by name.
func Volumes(s *control.State) []api.Volume {
	b, all := bookOf(s), []api.Volume{}
	for _, volume := range b.volumesByName() {
		all = append(all, b.presentVolume(volume))
	}
	return all
}

func (b *book) presentVolume(volume *Volume) api.Volume {
	shown := api.Volume{ID: volume.ID, Name: volume.Name, Owner: volume.Owner, SizeBytes: int64(volume.Size), Doubt: volume.Doubt, CreatedAt: volume.Created}
	if v := b.holder(volume.ID); v != nil {
		shown.VM = v.Guest.Name
	}
	return shown
}
