package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// silencePatience is how long a stop waits for nodes that do not answer. After a restart of the server, none does at first.
const silencePatience = 5 * time.Second

func (a *app) serviceWaitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "wait NAME",
		Short:   "Wait until all of a service's instances are ready",
		Long:    "Wait until all of a service's instances are ready, and any update has ended. It\nexits 1 if the service is stopped or has failed, or a role is paused.",
		Example: "  ostler service wait cache --timeout 5m",
		Args:    takes(1, 1),
	}
	timeout := timeoutFlag(cmd, "give up after this long")
	cmd.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) error {
		return a.printOnceSteady(ctx, c, args[0], timeout)
	})
	return cmd
}

func (a *app) printOnceSteady(ctx context.Context, c *client.Client, name string, timeout *patience) error {
	waiting, stop := timeout.bound(ctx)
	defer stop()
	s, err := a.awaitSteady(waiting, c, name, false)
	if err != nil && ranOut(waiting) {
		return fleet.Refuse(fleet.Unavailable, "service %s is not ready after %s", name, timeout).Try("wait again, or see why with: ostler service show %s", name)
	} else if err != nil {
		return err
	}
	return a.printServiceState(s)
}

// awaitSteady returns a service once it is steady, or an error once it will not become so by itself.
// If it has just been changed, a roll-back is an error too.
func (a *app) awaitSteady(ctx context.Context, c *client.Client, name string, changed bool) (api.Service, error) {
	for tell := a.teller(); ; {
		s, err := c.Service(client.Patient(ctx), name)
		paused := slices.ContainsFunc(s.Roles, func(r api.ServiceRole) bool { return r.Paused != "" })
		switch {
		case err != nil:
			return s, err
		case changed && s.RolledBack != "" && (s.Steady || paused):
			return s, fleet.Refuse(fleet.Conflict, "service %s: %s", name, s.RolledBack).Try("see its output with: ostler service logs %s --failed", name)
		case s.Steady:
			return s, nil
		case s.State == api.ServiceStopped, s.Activity == api.ActivityStopping && s.Message == "":
			return s, fleet.Refuse(fleet.Conflict, "service %s is stopped", name).Try("start it with: ostler service start %s", name)
		case s.State == api.ServiceFailed, paused:
			return s, fleet.Refuse(fleet.Conflict, "service %s: %s", name, s.Message).Try("see its output with: ostler service logs %s --failed", name)
		}
		tell("service %s is %s: %s%s", name, serviceState(s), readyCounts(s), aside(s.Message))
		if err := sleep(ctx, refresh); err != nil {
			return s, err
		}
	}
}

// awaitStopped returns a service once it has no instance, or none whose node answers. gone reports that it has been deleted.
func (a *app) awaitStopped(ctx context.Context, c *client.Client, s api.Service) (last api.Service, gone bool, err error) {
	for heard, pause := time.Now(), 10*time.Millisecond; ; pause = min(2*pause, refresh) {
		now, err := c.Service(client.Patient(ctx), s.Name)
		if isNotFound(err) || err == nil && now.ID != s.ID {
			for i := range s.Roles {
				s.Roles[i].Instances = []api.Instance{}
			}
			s.State, s.Activity = api.ServiceStopped, ""
			return s, true, nil
		} else if err != nil {
			return s, false, err
		}
		s = now
		var silent []api.Instance
		left := 0
		for _, role := range s.Roles {
			left += len(role.Instances)
			silent = append(silent, slices.DeleteFunc(slices.Clone(role.Instances), func(i api.Instance) bool { return !i.Unreachable })...)
		}
		switch {
		case left == 0, s.Activity != api.ActivityStopping && s.Activity != api.ActivityDeleting:
			return s, false, nil
		case left > len(silent):
			heard = time.Now()
		case time.Since(heard) > silencePatience:
			a.notef("%s does not answer, so what it has of the service is stopped when it is back", silent[0].Node)
			return s, false, nil
		}
		if err := sleep(ctx, pause); err != nil {
			return s, false, err
		}
	}
}
