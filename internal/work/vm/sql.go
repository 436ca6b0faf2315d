package vm

import (
	"bytes"
	"encoding/json"
	"errors"
	"time"

	"github.com/ostler-fleet/ostler/internal/store"
)

func (b *book) load(r store.Reader) ([]VM, error) {
	images, imagesErr := store.Select(r, store.JSONColumn[Image], `SELECT record FROM images`)
	for i := range images {
		b.images[images[i].ID] = &images[i]
	}
	volumes, volumesErr := store.Select(r, store.JSONColumn[Volume], `SELECT record FROM volumes`)
	for i := range volumes {
		b.volumes[volumes[i].ID] = &volumes[i]
	}
	vms, err := store.Select(r, store.JSONColumn[VM], `SELECT record FROM vms WHERE ended_at = 0`)
	return vms, errors.Join(imagesErr, volumesErr, err)
}

// save writes the record if it has changed, which after most surveys it has not.
func (v *live) save(tx *store.Tx, now time.Time) {
	record, err := json.Marshal(v.VM)
	if tx.Fail(err); bytes.Equal(record, v.saved) {
		return
	}
	if v.saved = record; !v.gone() {
		now = time.Time{}
	}
	tx.Exec(`INSERT INTO vms (id, record, ended_at) VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET record = excluded.record, ended_at = excluded.ended_at`, v.Guest.ID, string(record), now)
}

func (s site) putImage(image *Image) {
	s.images[image.ID] = image
	s.SQL.Exec(`INSERT INTO images (id, record) VALUES ($1, $2)`, image.ID, store.JSON(image))
}

func (s site) dropImage(image *Image) {
	delete(s.images, image.ID)
	s.SQL.Exec(`DELETE FROM images WHERE id = $1`, image.ID)
}

func (s site) putVolume(volume *Volume) {
	s.volumes[volume.ID] = volume
	s.SQL.Exec(`INSERT INTO volumes (id, record) VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET record = excluded.record`, volume.ID, store.JSON(volume))
}

func (s site) dropVolume(volume *Volume) {
	delete(s.volumes, volume.ID)
	s.SQL.Exec(`DELETE FROM volumes WHERE id = $1`, volume.ID)
}

// Prune removes up to limit VMs that were gone before the cutoff, and reports whether there may be more.
func Prune(tx *store.Tx, cutoff time.Time, limit int) bool {
	ids, err := store.Select(tx, store.Column[string], `SELECT id FROM vms WHERE ended_at > 0 AND ended_at < $1 LIMIT $2`, cutoff, limit)
	tx.Fail(err)
	for _, id := range ids {
		tx.DeleteRuns(id, limit)
		tx.Exec(`DELETE FROM vms WHERE id = $1`, id)
	}
	return len(ids) == limit
}
