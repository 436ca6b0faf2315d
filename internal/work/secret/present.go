package secret

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// List returns the secrets that a user's work may take, or for an admin all of them.
func List(state *control.State, user fleet.User) []api.Secret {
	shown, trouble := []api.Secret{}, KeyTrouble(state)
	takings := make(map[fleet.SecretName][]control.Taking)
	for _, t := range state.Takings() {
		for _, use := range t.Uses {
			name := fleet.SecretNamed(use.Name, t.Owner)
			takings[name] = append(takings[name], t)
		}
	}
	for _, s := range bookOf(state).byName() {
		if !s.visibleTo(user) {
			continue
		}
		one := s.present(takings[s.SecretName])
		if trouble != nil && one.Trouble == "" {
			one.Trouble = trouble.Cause + "; " + trouble.Remedy
		}
		shown = append(shown, one)
	}
	return shown
}

func (s *secret) visibleTo(user fleet.User) bool {
	return user.Role == fleet.RoleAdmin || s.isFor(user.Name)
}

func (b *book) byName() []*secret {
	return slices.SortedFunc(maps.Values(b.secrets), func(x, y *secret) int {
		return cmp.Or(fleet.CompareNames(x.Owner, y.Owner), fleet.CompareNames(x.Name, y.Name))
	})
}

// takers names the work that takes the secret in a certain way, and still may.
func (s *secret) takers(takings []control.Taking, how func(fleet.SecretUse) bool) []string {
	work := []string{}
	for _, t := range takings {
		takes := func(use fleet.SecretUse) bool {
			return fleet.SecretNamed(use.Name, t.Owner) == s.SecretName && how(use)
		}
		if s.isFor(t.Owner) && slices.ContainsFunc(t.Uses, takes) {
			work = append(work, t.Work)
		}
	}
	slices.Sort(work)
	return slices.Compact(work)
}

func (s *secret) present(takings []control.Taking) api.Secret {
	shown := api.Secret{
		Name: s.Name, Owner: s.Owner, CreatedAt: s.created, SetAt: s.set,
		Sharing: api.Sharing{Everyone: s.sharing.Everyone, Users: slices.Clone(s.sharing.Users)},
		UsedBy:  s.takers(takings, func(fleet.SecretUse) bool { return true }),
	}
	if s.keyID == "" {
		refusal := errGivenUp(s.SecretName)
		shown.Trouble = refusal.Cause + "; " + refusal.Remedy
	}
	return shown
}
