package api

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/blob"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/work/vm"
)

func (h *handler) diskRoutes() {
	route(h, operation{"send-file", "POST /files", fleet.RoleUser, "Send one of an image's files, as the request's body"}, h.sendFile)
	route(h, operation{"add-image", "POST /images", fleet.RoleUser, "Make an image of files that have just been sent"}, h.addImage)
	route(h, operation{"list-images", "GET /images", fleet.RoleViewer, "List images, oldest first"},
		func(_ context.Context, c caller, _ *struct{}) ([]api.Image, error) {
			return view(h, func(s *control.State) ([]api.Image, error) { return vm.Images(s, c.User, h.Blobs.Has), nil })
		})
	route(h, operation{"remove-image", "DELETE /images/{name}", fleet.RoleUser, "Forget an image"}, removing(h, vm.RemoveImage))
	route(h, operation{"create-volume", "POST /volumes", fleet.RoleUser, "Make an empty volume"}, creating(h, vm.CreateVolume))
	route(h, operation{"list-volumes", "GET /volumes", fleet.RoleViewer, "List volumes"}, listing(h, vm.Volumes))
	route(h, operation{"delete-volume", "DELETE /volumes/{name}", fleet.RoleUser, "Delete a volume that no VM has"}, removing(h, vm.DeleteVolume))
}

// Named is the parameter that names an image or a volume.
type Named struct {
	Name string `path:"name" doc:"Its name or its id."`
}

// An upload is a request whose body is read as it comes.
type upload struct{ from io.Reader }

// Resolve implements huma.Resolver.
func (u *upload) Resolve(ctx huma.Context) []error {
	u.from = ctx.BodyReader()
	return nil
}

func (h *handler) sendFile(ctx context.Context, c caller, in *upload) (api.File, error) {
	sum, err := h.Blobs.Put(in.from, func(sum string) error {
		return h.Writer.Do(ctx, func(tx *control.Tx) error {
			tx.SQL.NoteBlob(sum, c.Name, tx.Now)
			tx.Emit(fleet.Event{Kind: "file.sent", Actor: c.Name, Message: "sent one of an image's files"})
			return nil
		})
	})
	if refusal := (*fleet.Refusal)(nil); err != nil && !errors.As(err, &refusal) {
		err = fleet.Refuse(fleet.Unavailable, "the file could not be stored: %s", err).Try("check the room on the server's disk, and send it again")
	}
	return api.File{Checksum: sum}, err
}

func (h *handler) addImage(ctx context.Context, c caller, in *body[api.NewImage]) (api.Image, error) {
	ask := in.Body
	files := fleet.Image{Name: ask.Name, Sum: ask.Disk, Kernel: ask.Kernel, Initrd: ask.Initrd, Cmdline: ask.Cmdline}
	if err := h.DB.Read(ctx, func(r store.Reader) error { return vm.CheckSent(r, c.User, files, time.Now()) }); err != nil {
		return api.Image{}, err
	}
	disk, err := blob.Inspect(h.Blobs.Path(files.Sum))
	if err != nil {
		return api.Image{}, err
	} else if disk.Unfit != "" {
		return api.Image{}, vm.UnfitImage("the disk", disk.Unfit)
	}
	files.Format, files.Size = disk.Format, fleet.Bytes(disk.Size)
	return write(ctx, h, c, in, func(tx *control.Tx) (api.Image, error) { return vm.AddImage(tx, c.User, files) })
}
