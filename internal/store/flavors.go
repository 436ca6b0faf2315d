package store

import "github.com/ostler-fleet/ostler/internal/fleet"

// Flavors returns every flavor, by name.
func Flavors(r Reader) ([]fleet.Flavor, error) {
	return Select(r, JSONColumn[fleet.Flavor], `SELECT flavor FROM flavors ORDER BY name`)
}

// Flavor returns the named flavor, or a refusal.
func Flavor(r Reader, name string) (*fleet.Flavor, error) {
	f, found, err := First(r, JSONColumn[fleet.Flavor], `SELECT flavor FROM flavors WHERE name = $1`, name)
	if err == nil && !found {
		err = fleet.Refuse(fleet.NotFound, "there is no flavor named %.80q", name).Try("see them with: ostler flavor list")
	}
	return &f, err
}

// PutFlavor adds or replaces a flavor.
func (tx *Tx) PutFlavor(f fleet.Flavor) {
	tx.Exec(`INSERT INTO flavors (name, flavor) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET flavor = excluded.flavor`, f.Name, JSON(&f))
}

// DeleteFlavor removes a flavor. Work that has asked for it keeps its own copy.
func (tx *Tx) DeleteFlavor(name string) { tx.Exec(`DELETE FROM flavors WHERE name = $1`, name) }
