package hypervisor

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

func (w *work) fetch(ctx context.Context) error {
	if err := makePassable(w.m.Dir); err != nil {
		return err
	}
	image := w.call.Disk.Image
	for _, sum := range image.Sums() {
		name := w.m.Path(ImageFile(sum))
		err := w.cache.Link(ctx, sum, name, func(path string) error {
			return replace(ctx, path, func(draft string) error { return w.download(ctx, sum, draft) })
		})
		if err == nil {
			err = syncPath(filepath.Dir(name))
		}
		if err != nil {
			return fmt.Errorf("fetch image %s: %w", image.Name, err)
		}
	}
	return w.checkImage(ctx)
}

// checkImage keeps an image that names one of the node's files from showing it to a guest.
func (w *work) checkImage(ctx context.Context) error {
	image := w.call.Disk.Image
	if image == nil {
		return nil
	}
	if err := w.conn.CheckDisk(ctx, w.m.Path(ImageFile(image.Sum)), image.Format, nil); err != nil {
		return fmt.Errorf("image %s cannot be used: %w", image.Name, err)
	}
	return nil
}

func (w *work) download(ctx context.Context, sum, path string) error {
	body, err := w.transport.Get(ctx, w.call.ID, sum)
	if err != nil {
		return err
	}
	defer body.Close()
	hash := sha256.New()
	if err := writeFile(ctx, path, io.TeeReader(body, hash)); err != nil {
		return err
	}
	if got := hex.EncodeToString(hash.Sum(nil)); got != sum {
		return fmt.Errorf("checksum mismatch: the server's file %s arrived as %s", sum, got)
	}
	return nil
}

// checkUnused refuses a file that a guest may be writing: a copy of it would be torn, and a new one would lose the writes.
func (w *work) checkUnused(ctx context.Context, file string) error {
	d, err := w.domain(ctx)
	if drive, used := w.liveDrive(d, file); used {
		return fmt.Errorf("cannot %s %s: the guest is using it as %s", w.call.Verb, file, drive.Target)
	}
	return err
}

// makeDisk replaces the call's disk with what write makes.
func (w *work) makeDisk(ctx context.Context, write func(draft string) error) error {
	if err := errors.Join(w.checkUnused(ctx, w.call.Disk.File), makePassable(w.m.Dir)); err != nil {
		return err
	}
	return replace(ctx, w.m.Path(w.call.Disk.File), write)
}

func (w *work) create(ctx context.Context) error {
	disk := w.call.Disk
	if disk.Image != nil {
		disk.Size = max(disk.Size, disk.Image.Size)
	}
	if err := w.checkImage(ctx); err != nil {
		return err
	}
	return w.makeDisk(ctx, func(draft string) error { return w.conn.CreateDisk(ctx, draft, disk.Size, disk.Image) })
}

func (w *work) importDisk(ctx context.Context) error {
	return w.makeDisk(ctx, func(draft string) error {
		if err := w.download(ctx, w.call.Sum, draft); err != nil {
			return err
		}
		if err := w.conn.CheckDisk(ctx, draft, "qcow2", w.call.Disk.Image); err != nil {
			return fmt.Errorf("disk %s cannot be used: %w", w.call.Disk.File, err)
		}
		return w.conn.GrowDisk(ctx, draft, w.call.Disk.Size)
	})
}

func (w *work) openUnused(ctx context.Context, file string) (*os.File, error) {
	if err := w.checkUnused(ctx, file); err != nil {
		return nil, err
	}
	return os.Open(w.m.Path(file))
}

func (w *work) copyDisk(ctx context.Context) error {
	from, err := w.openUnused(ctx, w.call.From)
	if err != nil {
		return err
	}
	defer from.Close()
	return w.makeDisk(ctx, func(draft string) error {
		if err := writeFile(ctx, draft, from); err != nil {
			return err
		}
		return w.conn.GrowDisk(ctx, draft, w.call.Disk.Size)
	})
}

func (w *work) export(ctx context.Context) error {
	file, err := w.openUnused(ctx, w.call.Disk.File)
	if err != nil {
		return err
	}
	defer file.Close()
	hash := sha256.New()
	if w.reply.Sum, err = w.transport.Put(ctx, w.call.ID, io.TeeReader(file, hash)); err != nil {
		return fmt.Errorf("send %s: %w", w.call.Disk.File, err)
	}
	if sent := hex.EncodeToString(hash.Sum(nil)); sent != w.reply.Sum {
		return fmt.Errorf("checksum mismatch: %s was sent as %s, and the server stored %s", w.call.Disk.File, sent, w.reply.Sum)
	}
	return nil
}

func (w *work) capture(ctx context.Context) error {
	d, err := w.domain(ctx)
	if err != nil {
		return err
	}
	var first Drive
	switch file := w.m.Layout()[0].File; {
	case len(d.Drives) > 0 && (d.Power.Active() || w.m.Adopted):
		first = d.Drives[0]
	case file != "":
		first = Drive{Path: w.m.Path(file), Format: "qcow2"}
	default:
		return fmt.Errorf("cannot capture %s: it has no disk", w.m.Name)
	}
	return w.makeDisk(ctx, func(draft string) error {
		if d.Power.Active() {
			return w.conn.Backup(ctx, w.m.UUID, first.Target, draft)
		}
		return w.conn.FlattenDisk(ctx, first, draft)
	})
}

func (w *work) network(ctx context.Context) error {
	if err := makePassable(w.m.Dir); err != nil {
		return err
	}
	return replace(ctx, w.m.Path(SeedFile), func(draft string) error { return w.conn.WriteSeed(draft, w.m.Guest) })
}
