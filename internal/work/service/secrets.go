package service

import (
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// OwnerFor returns whose the named service is once a user has applied it. An admin's change leaves it its owner's.
func OwnerFor(s *control.State, name, user string) string {
	if l := bookOf(s).named(name); l != nil {
		return l.Owner
	}
	return user
}

// Takings implements control.SecretTaker. A stopped service counts, since it may be started.
func (b *book) Takings() (all []control.Taking) {
	for _, l := range b.services {
		var uses []fleet.SecretUse
		for _, role := range l.spec().Roles {
			uses = append(uses, role.Secrets...)
		}
		for _, i := range l.Instances { // an update may yet go back to their programs
			uses = append(uses, l.program(i).Secrets...)
		}
		if uses != nil {
			all = append(all, control.Taking{Work: Kind + " " + l.Name, Owner: l.Owner, Uses: uses})
		}
	}
	return all
}
