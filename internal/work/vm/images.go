package vm

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

// UploadGrace is how long a file that the server has been sent may wait for a record to name it.
const UploadGrace = time.Hour

// The kinds of image.
const kindImage, kindSnapshot, kindBackup = "image", "snapshot", "backup"

// An Image is the record of one that is whole, and on the server. Its JSON is a stored format.
type Image struct {
	fleet.Image
	Kind    string    `json:"kind"`
	Owner   string    `json:"owner"`
	Public  bool      `json:"public,omitempty"` // any user may boot it
	Created time.Time `json:"created"`

	// A snapshot or a backup is of a VM, and its id is that of the operation that made it.
	VM     string `json:"vm,omitempty"`
	VMName string `json:"vm_name,omitempty"`
	// Rotation is how many backups of its Series were to be kept, when it was made.
	Series   string `json:"series,omitempty"`
	Rotation int    `json:"rotation,omitempty"`
}

func (b *book) imagesByAge() []*Image {
	return slices.SortedFunc(maps.Values(b.images), func(x, y *Image) int { return cmp.Or(x.Created.Compare(y.Created), cmp.Compare(x.ID, y.ID)) })
}

func (s site) image(ref string) (*fleet.Image, error) {
	image, err := s.findImage(ref)
	if err != nil {
		return &fleet.Image{}, err
	}
	return new(image.Image), nil
}

func (s site) checkImageName(name, owner string, public bool) error {
	taken := s.imagesByAge()
	for _, v := range s.vms {
		if v.Work != nil && v.Work.Image != nil {
			taken = append(taken, v.Work.Image)
		}
	}
	if slices.ContainsFunc(taken, func(i *Image) bool { return i.Name == name && (i.Owner == owner || i.Public && public) }) {
		return fleet.Refuse(fleet.Conflict, "there is an image named %s already", name).Try("choose another name, or remove that one: ostler image remove %s", name)
	}
	return checkName("image", name)
}

// newImage returns the record that an image of a VM will have once it is whole. It boots as the VM's own does.
func (s site) newImage(v *VM, id, kind, name string) (*Image, error) {
	image := &Image{Kind: kind, Owner: v.Guest.Owner, VM: v.Guest.ID, VMName: v.Guest.Name}
	if own := v.Guest.Root.Image; own != nil {
		image.Image = *own
	}
	image.ID, image.Name, image.Sum, image.Format, image.Size = id, name, "", "qcow2", v.Guest.Root.Size
	return image, s.checkImageName(name, image.Owner, false)
}

// lastRotation returns that of the newest backup in a VM's series, or 0.
func (b *book) lastRotation(vm, series string) (rotation int) {
	for _, i := range b.imagesByAge() {
		if i.VM == vm && i.Series == series {
			rotation = i.Rotation
		}
	}
	return rotation
}

// publish records an image that has arrived, and only then drops the backups that it replaces.
func (s site) publish(v *live, made *Image, reply fleet.Reply) {
	image := new(*made)
	image.Sum, image.Size, image.Created = reply.Sum, max(image.Size, reply.Size), s.Now
	s.putImage(image)
	v.tell("image.added", v.Node, "%s %s is on the server", image.Kind, image.Name)
	v.Work.Result = image.Kind + " " + image.Name + " is on the server"
	series := slices.DeleteFunc(s.imagesByAge(), func(i *Image) bool {
		return image.Kind != kindBackup || i == image || i.VM != image.VM || i.Series != image.Series
	})
	for _, old := range series[:min(max(len(series)+1-image.Rotation, 0), len(series))] {
		s.dropImage(old)
		v.tell("image.removed", "", "backup %s is rotated out", old.Name)
		v.Work.Result += "; " + old.Name + " is rotated out"
	}
}

// AddImage records an image whose files the user has just sent. An admin's is public.
func AddImage(tx *control.Tx, user fleet.User, files fleet.Image) (api.Image, error) {
	s := siteOf(tx, user)
	image := &Image{Image: files, Kind: kindImage, Owner: user.Name, Public: user.Role == fleet.RoleAdmin, Created: tx.Now}
	image.ID, image.Size = store.NewID(), roundUp(min(files.Size, maxDisk), fleet.MiB)
	if err := cmp.Or(CheckImage(files), s.checkImageName(image.Name, image.Owner, image.Public), CheckSent(tx.SQL, user, files, tx.Now)); err != nil {
		return api.Image{}, err
	}
	s.putImage(image)
	tx.Emit(fleet.Event{Kind: "image.added", Actor: user.Name, Message: "image " + image.Name + ", of " + image.Size.String()})
	return image.present(), nil
}

// CheckImage refuses what can be told to be wrong with an image without its files.
func CheckImage(i fleet.Image) error {
	switch {
	case i.Kernel == "" && i.Initrd+i.Cmdline != "":
		return fleet.Refuse(fleet.Invalid, "an initrd and a command line are for a kernel, and the image has none").Try("give it one, or leave them out")
	case len(i.Cmdline) > 2048 || strings.ContainsFunc(i.Cmdline, func(r rune) bool { return r < ' ' || r > '~' }):
		return fleet.Refuse(fleet.Invalid, "the kernel's command line must be one line of ASCII, of at most 2048 characters").Try("shorten or correct it")
	}
	return checkName("image", i.Name)
}

// UnfitImage refuses a file that is not a disk which stands alone.
func UnfitImage(file, why string) error {
	return fleet.Refuse(fleet.Invalid, "%s cannot be an image: %s", file, why).Try("unpack it if it is compressed, and make a plain one with: qemu-img convert -O qcow2 FILE new.qcow2")
}

// CheckSent refuses files that the user has not just sent. To know a checksum is not enough, or anyone could boot anyone's snapshot.
func CheckSent(r store.Reader, user fleet.User, files fleet.Image, now time.Time) error {
	for _, sum := range append(files.Sums(), files.Sum) {
		if sent, err := store.SentBlob(r, sum, user.Name, now.Add(-UploadGrace/2)); err != nil {
			return err
		} else if !sent {
			return fleet.Refuse(fleet.Invalid, "%s has not just sent a file with the checksum %.64q", user.Name, sum).Try("send each of the image's files first, and add it at once")
		}
	}
	return nil
}

// RemoveImage forgets an image. Its files stay for as long as a VM needs them.
func RemoveImage(tx *control.Tx, user fleet.User, ref string) (api.Image, error) {
	s := siteOf(tx, user)
	image, err := s.findImage(ref)
	if err != nil {
		return api.Image{}, err
	} else if err := user.Authorise("remove", "image "+image.Name, image.Owner); err != nil {
		return api.Image{}, err
	}
	s.dropImage(image)
	tx.Emit(fleet.Event{Kind: "image.removed", Actor: user.Name, Message: image.Kind + " " + image.Name})
	return image.present(), nil
}

// Images lists those that a user may use, oldest first. has says whether the server has a file.
func Images(s *control.State, user fleet.User, has func(sum string) bool) []api.Image {
	all := []api.Image{}
	for _, image := range bookOf(s).imagesByAge() {
		if !image.Public && !user.Manages(image.Owner) {
			continue
		}
		shown := image.present()
		shown.Missing = slices.ContainsFunc(image.Sums(), func(sum string) bool { return !has(sum) })
		all = append(all, shown)
	}
	return all
}

func (i *Image) present() api.Image {
	return api.Image{
		ID: i.ID, Name: i.Name, Kind: i.Kind, Owner: i.Owner, Public: i.Public, VM: i.VMName, Series: i.Series,
		Format: i.Format, SizeBytes: int64(i.Size), Checksum: i.Sum, Kernel: i.Kernel != "", CreatedAt: i.Created,
	}
}
