package insight

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/config"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/classify"
	"github.com/ostler-fleet/ostler/internal/policy/suggest"
	"github.com/ostler-fleet/ostler/internal/store"
)

const (
	maxSuggestions = 50
	// lastWords is how much of the output is searched for what went wrong.
	lastWords, wholeTail = 2 << 10, 1 << 20

	// unlabelled is the condition of an index, to the letter.
	unlabelled = `state = 'failed' AND (category = 'nonzero_exit' OR rule = '' AND category NOT IN ('internal', 'preemption'))`
	classified = `state = 'failed' AND (rule <> '' OR category NOT IN ('internal', 'preemption'))`
)

// A failure is a failed run, as far as a user may see it.
type failure struct {
	run, node string
	ended     time.Time
	evidence  fleet.Evidence
	withheld  bool // it has output, which is not the user's to read
}

// latest returns failures, newest first, with up to tail bytes of their output.
func latest(r store.Reader, user fleet.User, condition string, limit, tail int) ([]failure, error) {
	type row struct {
		failure
		owner  string
		output []byte
	}
	rows, err := store.Select(r, func(r *row) []any {
		return []any{&r.run, &r.node, store.Time(&r.ended), store.JSON(&r.evidence), &r.output, &r.owner}
	}, fmt.Sprintf(`SELECT f.id, f.node, f.ended_at, status, substr(output, CASE WHEN length(output) > %[3]d THEN length(output) - %[3]d + 1 ELSE 1 END),
			COALESCE((SELECT user_name FROM jobs WHERE id = f.work), (SELECT owner FROM services WHERE id = f.work), '')
		FROM (SELECT id, node, work, ended_at FROM runs WHERE %[1]s ORDER BY ended_at DESC LIMIT %[2]d) AS f JOIN evidence ON run = f.id`, condition, limit, tail))
	all := make([]failure, len(rows))
	for i, r := range rows {
		if r.withheld = len(r.output) > 0 && !user.Manages(r.owner); !r.withheld {
			r.evidence.Output = r.output
		}
		all[i] = r.failure
	}
	slices.SortFunc(all, func(a, b failure) int { return cmp.Or(b.ended.Compare(a.ended), cmp.Compare(a.run, b.run)) })
	return all, err
}

// Suggest groups the latest failures that had no rule of their own, and still have none.
func Suggest(r store.Reader, user fleet.User, rules *classify.Classifier, limit int) (api.Suggestions, error) {
	failures, err := latest(r, user, unlabelled, limit, lastWords)
	shown := api.Suggestions{Failures: len(failures), Groups: []api.Suggestion{}}
	evidence := make([]fleet.Evidence, len(failures))
	for i, f := range failures {
		if evidence[i] = f.evidence; f.withheld {
			if shown.Withheld++; !suggest.HasWords(f.evidence) {
				evidence[i] = fleet.Evidence{} // it may have said anything, so it is in no group
			}
		}
	}
	taken := rules.Names()
	for _, g := range suggest.Groups(evidence) {
		last, nodes := failures[g.Members[0]], make(map[string]bool)
		if len(shown.Groups) == maxSuggestions {
			break
		} else if !classify.Unlabelled(rules.Classify(last.evidence)) {
			continue
		}
		for _, i := range g.Members {
			nodes[failures[i].node] = true
		}
		name := g.Name(taken)
		taken = append(taken, name)
		shown.Groups = append(shown.Groups, api.Suggestion{
			Runs: len(g.Members), Nodes: len(nodes), Example: suggest.Said(last.evidence), Run: last.run, LastSeen: last.ended, Category: name, Rule: g.YAML(name), Wordless: g.Wordless(),
		})
	}
	return shown, err
}

// Try compares what the rules in force say of the latest failures with what they would say with a draft.
func Try(ctx context.Context, db *store.DB, user fleet.User, rules *classify.Classifier, draft config.Draft, limit int) (api.Trial, error) {
	var failures []failure
	err := db.Read(ctx, func(r store.Reader) (err error) {
		failures, err = latest(r, user, classified, limit, wholeTail)
		return err
	})
	trial, next := api.Trial{Changes: []api.Relabel{}, Shadowed: []api.Relabel{}}, draft.Rules
	if !draft.Whole {
		next = rules.With(draft.Rules)
	}
	for _, f := range failures {
		if ctx.Err() != nil {
			return trial, ctx.Err()
		} else if f.withheld { // to match on it would be to read it
			trial.Withheld++
			continue
		}
		trial.Failures++
		own := draft.Rules.Classify(f.evidence)
		if !draft.Whole && own.Rule == "" {
			continue
		}
		switch from, to := labelOf(rules.Classify(f.evidence)), labelOf(next.Classify(f.evidence)); {
		case from != to:
			trial.Changes = counted(trial.Changes, from, to, f)
		case from != labelOf(own):
			trial.Shadowed = counted(trial.Shadowed, from, labelOf(own), f)
		}
	}
	for _, list := range [][]api.Relabel{trial.Changes, trial.Shadowed} {
		slices.SortStableFunc(list, func(a, b api.Relabel) int { return b.Runs - a.Runs })
	}
	return trial, err
}

func labelOf(l fleet.Label) api.Label {
	return api.Label{Category: l.Category, Subcategory: l.Subcategory, Blame: string(l.Blame), MarkDown: l.MarkDown}
}

func counted(list []api.Relabel, from, to api.Label, f failure) []api.Relabel {
	i := slices.IndexFunc(list, func(r api.Relabel) bool { return r.From == from && r.To == to })
	if i < 0 {
		return append(list, api.Relabel{From: from, To: to, Runs: 1, Run: f.run, Example: suggest.Said(f.evidence)})
	}
	list[i].Runs++
	return list
}
