package cli

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/policy/retry"
)

func (a *app) retryPolicyCommand() *cobra.Command {
	cmd := group("retry-policy", "See and remove the retry policies that apply has made", a.policyListCommand(), a.policyShowCommand(), a.policyRemoveCommand())
	cmd.Example = "  ostler retry-policy list\n  ostler retry-policy show default"
	return cmd
}

// A policyDocument is a policy with its kind, so that what is printed can be applied.
type policyDocument struct {
	Kind string `json:"kind"`
	api.RetryPolicy
}

func documentOf(p api.RetryPolicy) policyDocument { return policyDocument{"RetryPolicy", p} }

func (a *app) policyListCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List retry policies",
		Example: "  ostler retry-policy list",
		Args:    takes(0, 0),
		RunE: a.online(func(ctx context.Context, c *client.Client, _ []string) error {
			policies, err := c.RetryPolicies(ctx)
			if err != nil {
				return err
			}
			documents := make([]policyDocument, len(policies))
			for i, p := range policies {
				documents[i] = documentOf(p)
			}
			return a.print(documents, func(w io.Writer) {
				t := newTable(w, "NAME", "LIMIT", "RULES", "DEFAULT")
				for _, p := range policies {
					t.row(p.Name, strconv.Itoa(p.RetryLimit), strconv.Itoa(len(p.Rules)), p.DefaultAction)
				}
				t.end()
			})
		}),
	}
}

func (a *app) policyShowCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "show NAME",
		Short:   "Show a retry policy; with -o yaml, as a file to edit and apply",
		Example: "  ostler retry-policy show default -o yaml > retry.yaml",
		Args:    takes(1, 1),
		RunE: a.online(func(ctx context.Context, c *client.Client, args []string) error {
			p, err := c.RetryPolicy(ctx, args[0])
			if err != nil {
				return err
			}
			return a.print(documentOf(p), func(w io.Writer) { writePolicy(w, p) })
		}),
	}
}

func writePolicy(w io.Writer, p api.RetryPolicy) {
	t := newTable(w)
	t.field("Name", p.Name)
	t.field("Retry limit", strconv.Itoa(p.RetryLimit))
	t.field("Back-off", p.Backoff.Initial+", doubling up to "+p.Backoff.Max)
	t.end()
	fmt.Fprintln(w)
	t = newTable(w, "RULE", "CATEGORY", "ACTION", "CHANGES")
	for i, r := range p.Rules {
		t.row(strconv.Itoa(i), categoryName(r.OnCategory, r.OnSubcategory), r.Action, changes(r.Mutate))
	}
	t.row("default", "", p.DefaultAction, "")
	t.end()
}

// changes says how a retry differs from the run that failed.
func changes(m api.Mutation) string {
	var parts []string
	if m.Affinity.AvoidSameNode {
		parts = append(parts, "another node")
	}
	if g := m.Resources.Memory; g != nil {
		step, ceiling := "plus "+g.Static, g.Max
		if g.Factor != 0 {
			step = fmt.Sprint("times ", g.Factor)
		}
		if ceiling == "" {
			ceiling = fmt.Sprint(retry.DefaultCeiling, " times the job's")
		}
		parts = append(parts, "memory "+step+", up to "+ceiling)
	}
	return strings.Join(parts, "; ")
}

func (a *app) policyRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "remove NAME",
		Short:   "Remove a retry policy; jobs that began with it keep it",
		Example: "  ostler retry-policy remove patient",
		Args:    takes(1, 1),
		RunE: a.online(func(ctx context.Context, c *client.Client, args []string) error {
			p, err := c.RemoveRetryPolicy(ctx, args[0])
			if err != nil {
				return err
			}
			return a.print(documentOf(p), func(w io.Writer) { fmt.Fprintf(w, "retry policy %s was removed\n", p.Name) })
		}),
	}
}
