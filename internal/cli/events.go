package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

func (a *app) eventsCommand() *cobra.Command {
	var filter client.EventFilter
	var follow bool
	cmd := &cobra.Command{
		Use:   "events",
		Short: "Show the site's history, oldest first",
		Long: `Show the site's newest events, oldest first. With --follow it goes on, misses
nothing across a restart of the server, and prints JSON as one event a line.`,
		Example: "  ostler events --node node3\n  ostler events --follow -o json",
		Args:    takes(0, 0),
		RunE: a.online(func(ctx context.Context, c *client.Client, _ []string) error {
			events, next, err := readEvents(ctx, c, filter)
			if err != nil {
				return err
			} else if follow {
				filter.After = next
				return a.followEvents(ctx, c, filter, events)
			}
			return a.print(events, func(w io.Writer) {
				t := newTable(w, "TIME", "EVENT", "JOB/SERVICE/VM", "NODE", "BY", "MESSAGE")
				for _, e := range events {
					t.row(moment(e.At), e.Kind, workOf(e.Job, e.Service+e.VM), e.Node, e.Actor, eventText(e))
				}
				t.end()
			})
		}),
	}
	limitFlag(cmd, &filter.Limit, usualLimit, "events")
	cmd.Flags().StringVar(&filter.Job, "job", "", "only this job's events")
	cmd.Flags().StringVar(&filter.Service, "service", "", "only this service's events")
	cmd.Flags().StringVar(&filter.VM, "vm", "", "only this VM's events")
	cmd.Flags().StringVar(&filter.Node, "node", "", "only this node's events")
	cmd.Flags().StringVar(&filter.Kind, "kind", "", "only events of this kind, as run.failed")
	cmd.Flags().StringVar(&filter.Category, "category", "", "only failures of this category")
	cmd.Flags().StringVar(&filter.After, "after", "", "start after the event that has this cursor")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing events as they happen")
	return cmd
}

// readEvents returns the events that the filter asks for, however many pages they fill, and the cursor after them.
func readEvents(ctx context.Context, c *client.Client, filter client.EventFilter) (events []api.Event, next string, err error) {
	limit, newest := filter.Limit, filter.After == ""
	if newest && (limit == 0 || limit > client.PageSize) {
		filter.After, filter.Limit = client.Beginning, 0
	}
	for events = []api.Event{}; ; {
		page, err := c.Events(ctx, filter)
		if err != nil {
			return nil, "", err
		}
		events = append(events, page.Events...)
		switch {
		case limit > 0 && len(events) > limit && newest:
			events = events[len(events)-limit:]
		case limit > 0 && len(events) >= limit && !newest:
			return events[:limit], events[limit-1].Cursor, nil
		}
		if filter.After == "" || len(page.Events) < client.PageSize {
			return events, page.Next, nil
		}
		filter.After = page.Next
	}
}

func (a *app) followEvents(ctx context.Context, c *client.Client, filter client.EventFilter, events []api.Event) error {
	filter.Wait, filter.Limit = true, 0
	for {
		for _, e := range events {
			if err := a.printEvent(e); err != nil {
				return err
			}
		}
		page, err := c.Events(client.Patient(ctx), filter)
		if err != nil {
			return err
		}
		events, filter.After = page.Events, page.Next
	}
}

func (a *app) printEvent(e api.Event) error {
	if a.format != formatTable {
		return a.printRecord(e)
	}
	about := strings.Join(strings.Fields(workOf(e.Job, e.Service+e.VM)+" "+e.Node+" "+e.Actor), " ")
	kind := screenOf(a.stdout).state(fmt.Sprintf("%-16s", e.Kind))
	_, err := fmt.Fprintf(a.stdout, "%s  %s  %-14s  %s\n", moment(e.At), kind, line(about), line(eventText(e)))
	return err
}

// workOf names a job, or else a service or a VM, in a table.
func workOf(job, name string) string { return fleet.ShortID(job) + name }

func eventText(e api.Event) string {
	text := clip(e.Message, 300)
	if e.Category != "" {
		text += " [" + categoryName(e.Category, e.Subcategory) + "]"
	}
	return text
}
