package vm

import (
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

// Unneeded returns the files that the server was sent before a time, and need not keep. It returns none while the records may be old.
func Unneeded(tx *control.Tx, before time.Time) ([]string, error) {
	if tx.InDoubt() || tx.Expecting(tx.Now) || len(bookOf(tx.State).Doubts(tx.State)) > 0 {
		return nil, nil
	}
	sums, err := store.BlobsBefore(tx.SQL, before)
	keep := needed(tx.State)
	return slices.DeleteFunc(sums, func(sum string) bool { return keep[sum] }), err
}

func needed(s *control.State) map[string]bool {
	b, needed := bookOf(s), make(map[string]bool)
	need := func(sums ...string) {
		for _, sum := range sums {
			needed[sum] = true
		}
	}
	for _, image := range b.images {
		need(image.Sums()...)
	}
	for _, volume := range b.volumes {
		need(volume.Sum)
	}
	var guests []fleet.Guest
	for _, v := range b.vms {
		if need(v.Shelf); v.Work != nil {
			need(v.Work.Sum)
		}
		for _, c := range v.copies() {
			guests = append(guests, c.Guest)
		}
	}
	for _, d := range domains(s) { // one that is yet to be adopted
		if d.Guest != nil {
			guests = append(guests, *d.Guest)
		}
	}
	for _, g := range guests {
		for _, disk := range g.Disks() {
			need(disk.Image.Sums()...)
		}
	}
	delete(needed, "")
	return needed
}
