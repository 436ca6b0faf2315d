package inventory

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

// PutNode adds a node or replaces what is said of it, and says which: "created", "updated" or "unchanged".
func PutNode(tx *control.Tx, actor string, d Description) string {
	if p := d.Inventory.Power; p != nil && p.Password == "" {
		old, _ := stored(tx, d.Name)
		power := *p
		power.Password = keptPassword(old.Inventory.Power, p.Address)
		d.Inventory.Power = &power
	}
	_, result := tx.Describe(d.Name, d.Class, d.Inventory, actor)
	return result
}

// stored returns the named node or, if there is none, one that has only its name.
func stored(tx *control.Tx, name string) (n fleet.Node, found bool) {
	if live, err := tx.Node(name); err == nil {
		return live.Node, true
	}
	return fleet.Node{Name: name}, false
}

func (d Description) describes(n fleet.Node) bool {
	return d.Class == n.ResourceClass && reflect.DeepEqual(d.Inventory, n.Inventory)
}

// AddNode adds a node. Saying the same again does nothing.
func AddNode(tx *control.Tx, actor string, entry api.NodeEntry) (*control.Node, error) {
	d, problems := Changed(fleet.Node{Name: entry.Name}, entry.NodeChange)
	if entry.Enrolment != nil {
		problems = append(problems, identitiesOf(tx.State).check(entry)...)
	}
	if problems = append(problems, checkStanding(tx, actor, entry, d)...); problems != nil {
		return nil, fleet.RefuseProblems(problems)
	}
	if old, found := stored(tx, d.Name); found && !d.describes(old) {
		return nil, fleet.Refuse(fleet.Conflict, "there is already a node named %s", d.Name).Try("change it with: ostler node set %s", d.Name)
	}
	n, _ := tx.Describe(d.Name, d.Class, d.Inventory, actor)
	return n, putStanding(tx, actor, entry, n)
}

// SetNode changes part of what is said of a node.
func SetNode(tx *control.Tx, actor, name string, change api.NodeChange) (*control.Node, error) {
	n, err := tx.Node(name)
	if err != nil {
		return nil, err
	}
	d, problems := Changed(n.Node, change)
	if problems != nil {
		return nil, fleet.RefuseProblems(problems)
	}
	n, _ = tx.Describe(d.Name, d.Class, d.Inventory, actor)
	return n, nil
}

// Import adds or changes every node, or refuses with the problems of them all.
func Import(tx *control.Tx, actor string, request api.Import) ([]api.Applied, error) {
	descriptions, applied := make([]Description, len(request.Nodes)), make([]api.Applied, len(request.Nodes))
	seen, ids := make(map[string]bool), identitiesOf(tx.State)
	err := fleet.CheckEach(len(request.Nodes), func(i int) []fleet.Problem {
		entry := request.Nodes[i]
		old, found := stored(tx, entry.Name)
		d, problems := Changed(old, entry.NodeChange)
		problems = append(problems, checkStanding(tx, actor, entry, d)...)
		problems = append(problems, ids.check(entry)...)
		if seen[d.Name] {
			problems = append(problems, Twice("node", d.Name))
		}
		seen[d.Name], descriptions[i], applied[i] = true, d, api.Applied{Kind: "Node", Name: d.Name, Result: result(found, d.describes(old) && hasStanding(tx, entry))}
		return problems
	})
	if err != nil {
		return nil, err
	}
	if !request.DryRun {
		for i, d := range descriptions {
			n, _ := tx.Describe(d.Name, d.Class, d.Inventory, actor)
			if err := putStanding(tx, actor, request.Nodes[i], n); err != nil {
				return nil, err
			}
		}
	}
	return applied, nil
}

// Twice is the problem of a name that one request gives to two resources of a kind.
func Twice(kind, name string) fleet.Problem {
	return fleet.Problem{Field: "name", Cause: fmt.Sprintf("%s %.80q is given twice", kind, name), Remedy: "keep one of the two, or rename it"}
}

func result(found, same bool) string {
	switch {
	case !found:
		return "created"
	case same:
		return "unchanged"
	}
	return "updated"
}

// PutFlavor adds or replaces a flavor, and says which: "created", "updated" or "unchanged".
func PutFlavor(tx *control.Tx, actor string, f fleet.Flavor) (string, error) {
	old, err := store.Flavor(tx.SQL, f.Name)
	if err != nil && !IsMissing(err) {
		return "", err
	}
	outcome := result(err == nil, reflect.DeepEqual(old, &f))
	if outcome != "unchanged" {
		tx.SQL.PutFlavor(f)
		tx.Emit(fleet.Event{Kind: "flavor." + outcome, Actor: actor, Message: f.Name})
	}
	return outcome, nil
}

// IsMissing reports whether an error says that something is not there.
func IsMissing(err error) bool {
	refusal, ok := errors.AsType[*fleet.Refusal](err)
	return ok && refusal.Code == fleet.NotFound
}

// RemoveFlavor removes a flavor. Work that has asked for it keeps its own copy.
func RemoveFlavor(tx *control.Tx, actor, name string) error {
	if _, err := store.Flavor(tx.SQL, name); err != nil {
		return err
	}
	tx.SQL.DeleteFlavor(name)
	tx.Emit(fleet.Event{Kind: "flavor.removed", Actor: actor, Message: name})
	return nil
}
