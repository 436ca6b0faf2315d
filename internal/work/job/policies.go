package job

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/retry"
	"github.com/ostler-fleet/ostler/internal/store"
)

// PolicyNamed returns the retry policy that has a name, if one does.
func PolicyNamed(r store.Reader, name string) (retry.Policy, bool, error) {
	return store.First(r, store.JSONColumn[retry.Policy], `SELECT policy FROM retry_policies WHERE name = $1`, name)
}

// FindPolicy is PolicyNamed for a policy that must be there.
func FindPolicy(r store.Reader, name string) (retry.Policy, error) {
	p, found, err := PolicyNamed(r, name)
	if err == nil && !found {
		err = fleet.Refuse(fleet.NotFound, "there is no retry policy named %.80q", name).Try("see them with: ostler retry-policy list")
	}
	return p, err
}

// Policies returns every retry policy, by name.
func Policies(r store.Reader) ([]retry.Policy, error) {
	policies, err := store.Select(r, store.JSONColumn[retry.Policy], `SELECT policy FROM retry_policies`)
	// The two databases collate hyphens differently.
	slices.SortFunc(policies, func(a, b retry.Policy) int { return strings.Compare(a.Name, b.Name) })
	return policies, err
}

// PutPolicy creates or replaces a retry policy, and says which: "created",
// "updated" or "unchanged". Jobs that have been submitted keep the one that they began with.
func PutPolicy(tx *control.Tx, actor string, p retry.Policy) (result string, err error) {
	switch old, found, err := PolicyNamed(tx.SQL, p.Name); {
	case err != nil:
		return "", err
	case !found:
		result = "created"
	case reflect.DeepEqual(old, p):
		return "unchanged", nil
	default:
		result = "updated"
	}
	tx.SQL.Exec(`INSERT INTO retry_policies (name, policy) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET policy = excluded.policy`,
		p.Name, store.JSON(&p))
	tx.Emit(fleet.Event{Kind: "retry-policy." + result, Actor: actor,
		Message: fmt.Sprintf("%s (limit: %d, rules: %d, default action: %s)", p.Name, p.Limit, len(p.Rules), p.Default)})
	return result, nil
}

// RemovePolicy removes a retry policy, and returns it.
func RemovePolicy(tx *control.Tx, actor, name string) (retry.Policy, error) {
	p, err := FindPolicy(tx.SQL, name)
	if err != nil {
		return p, err
	}
	for _, q := range tx.Queues() {
		if q.RetryPolicy == name {
			return p, fleet.Refuse(fleet.Conflict, "retry policy %s is that of queue %s", name, q.Name).Try("apply the queue without it first")
		}
	}
	tx.SQL.Exec(`DELETE FROM retry_policies WHERE name = $1`, name)
	tx.Emit(fleet.Event{Kind: "retry-policy.removed", Actor: actor, Message: name})
	return p, nil
}
