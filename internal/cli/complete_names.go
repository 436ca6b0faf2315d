package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

const (
	// offeredJobs is about a screenful. What has been typed searches further back.
	offeredJobs = 30
	// sampledJobs is how many of the newest jobs are read for their users and subcategories.
	sampledJobs = 200
)

// id shortens an id, unless more than that has been typed.
func (q query) id(id string) string {
	if len(q.typed) > fleet.ShortIDLength {
		return id
	}
	return fleet.ShortID(id)
}

func note(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(p string) bool { return p == "" }), ", ")
}

// listedBy runs a list command, and offers the names in its JSON, or else the ids.
func (a *app) listedBy(list *cobra.Command, byID bool) source {
	return func(ctx context.Context, c *client.Client, q query) (choices []choice, err error) {
		list.SetContext(ctx)
		printed, err := a.capture(c, formatJSON, screen{}, func() error { return list.RunE(list, nil) })
		if err != nil {
			return nil, err
		}
		var items []struct{ ID, Name, State, Role, Owner, Description string }
		err = json.Unmarshal(printed.results.Bytes(), &items) // which goes on past a field of another type
		for _, i := range items {
			if i.ID != "" && (byID || i.Name == "") {
				choices = append(choices, choice{q.id(i.ID), note(i.Name, i.Role, i.Owner, i.State, i.Description)})
			} else {
				choices = append(choices, choice{i.Name, note(i.State, i.Description)})
			}
		}
		return choices, err
	}
}

// jobsIn offers the newest jobs in some states, by name and by id. An empty state is any.
// Another user's job is offered as USER/NAME.
func jobsIn(states ...api.State) source {
	return func(ctx context.Context, c *client.Client, q query) ([]choice, error) {
		self, err := c.Self(ctx)
		if err != nil {
			return nil, err
		}
		var names, ids []choice
		for _, filter := range jobSearches(q.typed, states) {
			for j, err := range c.Jobs(ctx, filter) {
				if err != nil {
					return nil, err
				}
				name := j.Name
				if name != "" && (j.User != self.Name || filter.User != "") {
					name = j.User + "/" + name
				}
				names = append(names, choice{name, string(j.State)})
				ids = append(ids, choice{q.id(j.ID), note(clip(j.Title, 40), string(j.State))})
			}
		}
		return append(names, ids...), nil
	}
}

// jobSearches returns the filters for the jobs that what has been typed could begin to name.
func jobSearches(typed string, states []api.State) (filters []client.JobFilter) {
	user, name, hasUser := strings.Cut(typed, "/")
	for _, state := range states {
		filters = append(filters, client.JobFilter{State: state, Search: typed, Limit: offeredJobs})
		if hasUser {
			filters = append(filters, client.JobFilter{State: state, User: user, Search: name, Limit: offeredJobs})
		}
	}
	return filters
}

// nodeNames reads the status, which for a large fleet is far smaller than the list.
func nodeNames(ctx context.Context, c *client.Client, _ query) (choices []choice, err error) {
	status, err := c.Status(ctx, true)
	for _, class := range status.Classes {
		for _, n := range class.Nodes {
			choices = append(choices, choice{n.Name, note(n.State, class.Name)})
		}
	}
	slices.SortFunc(choices, func(a, b choice) int { return fleet.CompareNames(a.word, b.word) })
	return choices, err
}

func classNames(ctx context.Context, c *client.Client, _ query) (choices []choice, err error) {
	status, err := c.Status(ctx, false)
	for _, class := range status.Classes {
		choices = append(choices, choice{class.Name, count(class.Size(), "node")})
	}
	return choices, err
}

func clusterNames(ctx context.Context, c *client.Client, _ query) (choices []choice, err error) {
	nodes, err := c.Nodes(ctx)
	for _, n := range nodes {
		if n.Kubernetes != "" && n.Cluster == "" {
			choices = append(choices, choice{n.Name, n.State})
		}
	}
	return choices, err
}

func roleNames(ctx context.Context, c *client.Client, q query) (choices []choice, err error) {
	s, err := c.Service(ctx, q.args[0])
	for _, r := range s.Roles {
		choices = append(choices, choice{r.Name, strconv.Itoa(r.Ready) + "/" + strconv.Itoa(r.Count) + " ready"})
	}
	return choices, err
}

func instanceIndexes(ctx context.Context, c *client.Client, q query) (choices []choice, err error) {
	s, err := c.Service(ctx, q.args[0])
	for _, r := range s.Roles {
		if r.Name != q.args[1] {
			continue
		}
		for _, i := range r.Instances {
			choices = append(choices, choice{strconv.Itoa(i.Index), note(i.State, i.Node)})
		}
		for _, v := range r.Waiting {
			choices = append(choices, choice{strconv.Itoa(v.Index), "waiting"})
		}
	}
	return choices, err
}

func domainNames(ctx context.Context, c *client.Client, q query) (choices []choice, err error) {
	domains, err := c.Domains(ctx)
	for _, d := range domains {
		if d.Node == q.args[0] {
			choices = append(choices, choice{d.Name, d.PowerState})
		}
	}
	return choices, err
}

// openDoubts returns those that offer the choice that the command makes.
func openDoubts(ctx context.Context, c *client.Client, q query) ([]api.Doubt, error) {
	status, err := c.Restore(ctx)
	return doubtsThat(status.Doubts, func(d api.Doubt) bool { return slices.Contains(d.Choices, q.cmd.Name()) }), err
}

func doubtIDs(ctx context.Context, c *client.Client, q query) (choices []choice, err error) {
	doubts, err := openDoubts(ctx, c, q)
	for _, d := range doubts {
		choices = append(choices, choice{shortDoubtID(d), note(d.Kind, d.Name)})
	}
	return choices, err
}

func doubtKinds(ctx context.Context, c *client.Client, q query) ([]choice, error) {
	doubts, err := openDoubts(ctx, c, q)
	return wordsOf(doubts, func(d api.Doubt) string { return d.Kind }), err
}

// userNames offers those who have work, since only an admin may list the tokens.
func userNames(ctx context.Context, c *client.Client, _ query) ([]choice, error) {
	jobs, jobsErr := client.Collect(c.Jobs(ctx, client.JobFilter{Limit: sampledJobs}))
	leases, leasesErr := client.Collect(c.Leases(ctx, client.LeaseFilter{}))
	return append(wordsOf(jobs, func(j api.Job) string { return j.User }), wordsOf(leases, func(l api.Lease) string { return l.Owner })...), cmp.Or(jobsErr, leasesErr)
}

func categoryNames(ctx context.Context, c *client.Client, _ query) ([]choice, error) {
	trend, err := c.Trend(ctx, "30d")
	return wordsOf(byCategory(trend), func(t categoryTally) string { return t.Category }), err
}

func subcategoryNames(ctx context.Context, c *client.Client, q query) ([]choice, error) {
	category, _ := q.cmd.Flags().GetString("category")
	jobs, err := client.Collect(c.Jobs(ctx, client.JobFilter{State: api.Failed, Category: category, Limit: sampledJobs}))
	return wordsOf(jobs, func(j api.Job) string { return j.Subcategory }), err
}

// eventKinds offers those on the newest page of the log, since each kind of work names its own.
func eventKinds(ctx context.Context, c *client.Client, _ query) ([]choice, error) {
	page, err := c.Events(ctx, client.EventFilter{})
	return wordsOf(page.Events, func(e api.Event) string { return e.Kind }), err
}

// wordsOf returns a word for each item, in alphabetical order.
func wordsOf[T any](items []T, word func(T) string) []choice {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = word(item)
	}
	slices.Sort(words)
	return bare(words)
}

func silentServers(ctx context.Context, c *client.Client, _ query) (choices []choice, err error) {
	servers, err := c.Servers(ctx)
	for _, s := range servers {
		if s.State == api.ServerSilent {
			choices = append(choices, choice{s.Addresses[0], s.Host})
		}
	}
	return choices, err
}
