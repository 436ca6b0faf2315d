package inventory

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// Skipped is the result for a node that has changed here, and not in the listing, since it was last imported.
const Skipped = "skipped"

// Import adds or changes every node, or refuses with the problems of them all.
func Import(tx *control.Tx, actor string, request api.Import) ([]api.Applied, error) {
	entries := slices.Clone(request.Nodes)
	descriptions, applied := make([]Description, len(entries)), make([]api.Applied, len(entries))
	seen, ids := make(map[string]bool), identitiesOf(tx.State)
	err := fleet.CheckEach(len(entries), func(i int) []fleet.Problem {
		if request.Listing {
			entries[i].Name = ids.nameOf(tx.State, entries[i])
		}
		entry := entries[i]
		old, found := stored(tx, entry.Name)
		d, problems := Changed(old, entry.NodeChange)
		outcome := result(found, d.describes(old) && hasStanding(tx, entry))
		if request.Listing && !request.Force && outcome == "updated" && old.Enrolment.Imported.Digest == digest(entry) {
			outcome, problems = Skipped, nil
		} else {
			problems = slices.Concat(problems, checkStanding(tx, actor, entry, d), ids.check(entry))
		}
		if seen[d.Name] {
			problems = append(problems, Twice("node", d.Name))
		}
		seen[d.Name], descriptions[i], applied[i] = true, d, api.Applied{Kind: "Node", Name: d.Name, Result: outcome}
		return problems
	})
	if err != nil {
		return nil, err
	}
	for i, d := range descriptions {
		if request.DryRun || applied[i].Result == Skipped {
			continue
		}
		n, _ := tx.Describe(d.Name, d.Class, d.Inventory, actor)
		if err := putStanding(tx, actor, entries[i], n); err != nil {
			return nil, err
		} else if request.Listing {
			tx.SetImported(n, fleet.Imported{Digest: digest(entries[i]), Lease: n.Enrolment.Imported.Lease})
		}
	}
	return applied, nil
}

func digest(entry api.NodeEntry) string {
	text, _ := json.Marshal(entry) // it was read as JSON
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}

// LocalName returns the name that a node has or is to have here, given one that may end in the lab's domain.
// Without that, one machine would become two nodes, and could have two owners.
func LocalName(s *control.State, name string) string {
	domain := s.Site().Paddles.Domain
	short := strings.TrimSuffix(name, "."+domain)
	if n, _ := s.Node(name); n != nil || domain == "" {
		return name
	} else if n, _ := s.Node(short); n == nil && strings.Contains(short, ".") { // which would be served without the domain
		return name
	}
	return short
}
