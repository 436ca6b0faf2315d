package job

import (
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// Takings implements control.SecretTaker.
func (b *book) Takings() (all []control.Taking) {
	for _, j := range b.jobs {
		if len(j.Spec.Secrets) > 0 {
			all = append(all, control.Taking{Work: Kind + " " + fleet.ShortID(j.ID), Owner: j.User, Uses: j.Spec.Secrets})
		}
	}
	return all
}
