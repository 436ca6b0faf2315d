package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// shownFailures is how many of a service's failed runs are shown with it.
const shownFailures = 5

func (a *app) serviceListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the services",
		Example: "  ostler service list\n  ostler service list --watch",
		Args:    takes(0, 0),
	}
	services := byOwner(cmd, "services", (*client.Client).Services, func(s api.Service) string { return s.User })
	cmd.RunE = printList(a, services, "NAME USER STATE READY MESSAGE", func(s api.Service) []string {
		ready, wanted := 0, 0
		for _, role := range s.Roles {
			ready, wanted = ready+role.Ready, wanted+role.Count
		}
		return []string{s.Name, s.User, serviceState(s), fmt.Sprintf("%d/%d", ready, wanted), clip(cmp.Or(s.Message, s.RolledBack), 100)}
	})
	return cmd
}

func serviceState(s api.Service) string {
	if s.Activity != "" {
		return s.State + " (" + s.Activity + ")"
	}
	return s.State
}

func readyCounts(s api.Service) string {
	var parts []string
	for _, role := range s.Roles {
		parts = append(parts, fmt.Sprintf("%s %d/%d", role.Name, role.Ready, role.Count))
	}
	return strings.Join(parts, ", ") + " ready"
}

// A serviceDetail is a service with its latest failures.
type serviceDetail struct {
	api.Service
	Failed []api.Run `json:"failed_runs"`
}

func (a *app) serviceShowCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "show NAME",
		Short:   "Show a service, its instances, and why any waits or failed",
		Example: "  ostler service show cache",
		Args:    takes(1, 1),
		RunE: a.online(func(ctx context.Context, c *client.Client, args []string) (err error) {
			var d serviceDetail
			if d.Service, err = c.Service(ctx, args[0]); err != nil {
				return err
			}
			if d.Failed, err = c.ServiceRuns(ctx, d.Name, client.ServiceRunFilter{State: api.Failed, Limit: shownFailures}); err != nil {
				return err
			}
			return a.print(d, func(w io.Writer) { writeService(w, d) })
		}),
	}
}

func writeService(w io.Writer, d serviceDetail) {
	t := newTable(w)
	t.field("Service", d.Name)
	t.field("State", serviceState(d.Service))
	if !slices.ContainsFunc(d.Roles, func(r api.ServiceRole) bool { return len(r.Waiting) > 0 }) {
		t.field("Why", d.Message)
	}
	t.field("Revision", strconv.Itoa(d.Revision))
	t.field("Last update", d.RolledBack)
	t.field("Created", moment(d.CreatedAt)+" by "+d.User)
	t.end()

	fmt.Fprintln(w)
	t = newTable(w, "ROLE", "READY", "PLACEMENT", "ON FAILURE", "RECENT FAILURES", "COMMAND")
	for _, r := range d.Roles {
		placement, failures := r.Placement, ""
		if r.Singleton {
			placement += ",singleton"
		}
		if f := r.Failures; f.Start+f.Running >= 0.05 {
			failures = fmt.Sprintf("%.1f at start, %.1f running", f.Start, f.Running)
		}
		t.row(r.Name, fmt.Sprintf("%d/%d", r.Ready, r.Count), placement, r.OnFailure, failures, clip(fleet.ShellWords(r.Command...), 50))
	}
	t.end()
	writeInstances(w, d.Roles)
	writeVacancies(w, d.Service)

	if len(d.Failed) > 0 {
		fmt.Fprintln(w, "\nThe latest failures:")
		t = newTable(w, "INSTANCE", "ATTEMPT", "NODE", "ENDED", "LIVED", "CATEGORY", "BLAME")
		for _, r := range d.Failed {
			t.row(r.Instance, strconv.Itoa(r.Attempt), r.Node, moment(r.EndedAt), took(r.StartedAt, r.EndedAt), categoryName(r.Category, r.Subcategory), r.Blame)
		}
		t.end()
		writeMessage(w, "  ", d.Failed[0].Message, d.Failed[0].Hint)
	}
}

func writeInstances(w io.Writer, roles []api.ServiceRole) {
	if !slices.ContainsFunc(roles, func(r api.ServiceRole) bool { return len(r.Instances) > 0 }) {
		return
	}
	fmt.Fprintln(w)
	t := newTable(w, "INSTANCE", "NODE", "STATE", "PID", "PORTS", "SINCE")
	for _, r := range roles {
		for _, i := range r.Instances {
			state, pid := i.State, ""
			if i.Unreachable {
				state += ",unreachable"
			}
			if i.Outdated {
				state += ",outdated"
			}
			if i.PID != 0 {
				pid = strconv.Itoa(i.PID)
			}
			t.row(instanceName(r.Name, i.Index), i.Node, state, pid, portList(i.Ports), moment(i.AssignedAt))
		}
	}
	t.end()
}

func portList(ports map[string]int) string {
	var list []string
	for _, name := range slices.Sorted(maps.Keys(ports)) {
		list = append(list, fmt.Sprintf("%s:%d", name, ports[name]))
	}
	return strings.Join(list, ",")
}

// writeVacancies says why instances wait, once for all of a role's that have one reason.
func writeVacancies(w io.Writer, s api.Service) {
	for _, r := range s.Roles {
		if r.Paused != "" && len(r.Waiting) > 0 {
			fmt.Fprintf(w, "\nPaused until %s, or until `ostler service start %s`:\n", moment(r.PausedUntil), s.Name)
			indent(w, "  ", r.Paused)
			continue
		}
		for rest := r.Waiting; len(rest) > 0; {
			reason := rest[0].Reason
			var indexes []int
			for ; len(rest) > 0 && rest[0].Reason == reason; rest = rest[1:] {
				indexes = append(indexes, rest[0].Index)
			}
			fmt.Fprintf(w, "\n%s/%s waits: %s\n", r.Name, ranges(indexes), line(reason))
		}
	}
}
