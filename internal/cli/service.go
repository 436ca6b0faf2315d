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
	"github.com/ostler-fleet/ostler/internal/fleet"
)

func (a *app) serviceCommand() *cobra.Command {
	cmd := group("service", "See, scale, stop and start services",
		a.serviceListCommand(), a.serviceShowCommand(), a.serviceLogsCommand(), a.serviceConfigCommand(), a.serviceWaitCommand(), a.serviceScaleCommand(),
		a.serviceStopCommand(), a.serviceStartCommand(), a.serviceRestartCommand(), a.serviceReleaseCommand(), a.serviceDeleteCommand())
	cmd.Long = "See, scale, stop and start services. To create or update one, apply a file of kind Service."
	cmd.Example = "  ostler service list\n  ostler service show cache\n  ostler service scale cache replica 5"
	return cmd
}

// changeService gives a command its body: a change, and with --wait a wait for the service to be steady.
func (a *app) changeService(cmd *cobra.Command, change func(context.Context, *client.Client, []string) (api.Service, error)) *cobra.Command {
	var wait bool
	timeout := waitFlags(cmd, &wait, "wait until all of its instances are ready, and exit 0 only then")
	cmd.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) error {
		s, err := change(ctx, c, args)
		if err != nil {
			return err
		} else if wait {
			return a.printOnceSteady(ctx, c, s.Name, timeout)
		}
		return a.printServiceState(s)
	})
	return cmd
}

func (a *app) printServiceState(s api.Service) error {
	return a.print(s, func(w io.Writer) {
		fmt.Fprintf(w, "service %s is %s: %s\n", s.Name, screenOf(w).state(serviceState(s)), readyCounts(s))
	})
}

func (a *app) serviceScaleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "scale NAME ROLE COUNT",
		Short:   "Set how many instances a role has",
		Long:    "Set how many instances a role has. The highest indexes are the first to go, and\nkeep their data. Applying the service's file sets the count that it has.",
		Example: "  ostler service scale cache replica 5\n  ostler service scale cache replica +2\n  ostler service scale cache replica -- -1",
		Args:    takes(3, 3),
	}
	return a.changeService(cmd, func(ctx context.Context, c *client.Client, args []string) (api.Service, error) {
		count, err := strconv.Atoi(args[2])
		if err != nil {
			return api.Service{}, usagef(cmd, "COUNT must be a whole number, not %.80q", args[2])
		}
		return c.Scale(ctx, args[0], args[1], api.Scale{Count: count, Relative: strings.ContainsAny(args[2], "+-")})
	})
}

func (a *app) serviceStartCommand() *cobra.Command {
	return a.changeService(&cobra.Command{
		Use:     "start NAME",
		Short:   "Start a stopped service, or resume its paused roles",
		Long:    "Start a service that is stopped or has failed, each instance on the node that has\nits data. On one that is running, it resumes the paused roles.",
		Example: "  ostler service start cache --wait",
		Args:    takes(1, 1),
	}, func(ctx context.Context, c *client.Client, args []string) (api.Service, error) {
		return c.StartService(ctx, args[0])
	})
}

func (a *app) serviceRestartCommand() *cobra.Command {
	return a.changeService(&cobra.Command{
		Use:     "restart NAME",
		Short:   "Stop every instance, and start each again on its node",
		Example: "  ostler service restart cache --wait",
		Args:    takes(1, 1),
	}, func(ctx context.Context, c *client.Client, args []string) (api.Service, error) {
		return c.RestartService(ctx, args[0])
	})
}

func (a *app) serviceReleaseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "release NAME ROLE [INDEX]",
		Short: "Let a strict or singleton instance start on another node",
		Long: `Give your word that an instance may be replaced. INDEX is 0 by default.

A strict instance then starts elsewhere, on an EMPTY data folder. A singleton
whose node does not answer is taken to be dead, which only an admin may say:
if it is not, there will be two.`,
		Example: "  ostler service release cache replica 2",
		Args:    takes(2, 3),
	}
	return a.changeService(cmd, func(ctx context.Context, c *client.Client, args []string) (api.Service, error) {
		role, index, err := instanceArgs(cmd, args[1:])
		if err != nil {
			return api.Service{}, err
		}
		return c.ReleaseInstance(ctx, args[0], role, max(index, 0))
	})
}

// instanceArgs reads [ROLE [INDEX]], or ROLE/INDEX as tables show it. The index is -1 if there is none.
func instanceArgs(cmd *cobra.Command, args []string) (role string, index int, err error) {
	role, text, given := strings.Cut(strings.Join(args, "/"), "/")
	if !given {
		return role, -1, nil
	}
	if index, err = strconv.Atoi(text); err != nil || index < 0 {
		return "", 0, usagef(cmd, "INDEX must be a number from 0, not %.80q", text)
	}
	return role, index, nil
}

func (a *app) serviceStopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "stop NAME",
		Short:   "Stop a service, and keep its data and its places",
		Example: "  ostler service stop cache",
		Args:    takes(1, 1),
	}
	detach := cmd.Flags().BoolP("detach", "d", false, "do not wait for its instances to stop")
	cmd.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) error {
		s, err := c.StopService(ctx, args[0])
		if err == nil && !*detach {
			s, _, err = a.awaitStopped(ctx, c, s)
		}
		if err != nil {
			return err
		}
		return a.printServiceState(s)
	})
	return cmd
}

func (a *app) serviceDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete NAME",
		Short:   "Stop a service, and forget it",
		Long:    "Stop a service, and forget it. Its data folders are listed and left on their\nnodes, and no later service uses them.",
		Example: "  ostler service delete cache",
		Args:    takes(1, 1),
	}
	detach := cmd.Flags().BoolP("detach", "d", false, "do not wait for its instances to stop")
	cmd.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) error {
		s, err := c.DeleteService(ctx, args[0])
		gone := false
		if err == nil && !*detach {
			s, gone, err = a.awaitStopped(ctx, c, s)
		}
		if err != nil {
			return err
		}
		return a.print(s, func(w io.Writer) {
			if gone {
				fmt.Fprintf(w, "service %s was deleted\n", s.Name)
			} else {
				fmt.Fprintf(w, "service %s is being deleted%s\n", s.Name, because(line(s.Message)))
			}
			if len(s.Folders) > 0 {
				fmt.Fprintln(w, "\nIts data stays, for you to remove:")
				t := newTable(w, "INSTANCE", "NODE", "FOLDER")
				for _, f := range s.Folders {
					t.row(f.Instance, f.Node, f.Path)
				}
				t.end()
			}
		})
	})
	return cmd
}

func instanceName(role string, index int) string {
	return fleet.Instance{Role: role, Index: index}.Name()
}
