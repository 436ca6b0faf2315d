package cli

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A serviceLog prints the output of some of a service's instances.
type serviceLog struct {
	app           *app
	client        *client.Client
	service, role string
	index         int // -1 for all
	failed        bool
	mu            sync.Mutex // for the app's streams
}

func (a *app) serviceLogsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs NAME [ROLE [INDEX]]",
		Short: "Print what a service's instances printed",
		Long: `Print what each instance's latest run printed, on both streams. Unless one instance
is named, each line starts with the instance that printed it.`,
		Example: "  ostler service logs -f cache\n  ostler service logs cache primary 0 --failed",
		Args:    takes(1, 3),
	}
	failed := cmd.Flags().Bool("failed", false, "each instance's latest run that failed")
	follow := cmd.Flags().BoolP("follow", "f", false, "go on printing, from new instances too, until interrupted")
	cmd.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) (err error) {
		l := &serviceLog{app: a, client: c, service: args[0], failed: *failed}
		if l.role, l.index, err = instanceArgs(cmd, args[1:]); err != nil {
			return err
		}
		if l.role != "" && l.index < 0 { // for the refusal, if the role has never had an instance
			if _, err := c.ServiceRuns(ctx, l.service, client.ServiceRunFilter{Role: l.role, Limit: 1}); err != nil {
				return err
			}
		}
		if *follow {
			return l.follow(client.Patient(ctx))
		}
		runs, err := l.latest(ctx)
		if err == nil && len(runs) == 0 {
			a.notef("service %s has no such run to print", l.service)
		}
		for _, run := range runs {
			err = errors.Join(err, l.print(ctx, run, false))
		}
		return err
	})
	return cmd
}

// latest returns the latest run of each instance that is asked for.
func (l *serviceLog) latest(ctx context.Context) (runs []api.Run, err error) {
	filter := client.ServiceRunFilter{}
	if l.index >= 0 {
		filter.Role, filter.Index, filter.Limit = l.role, l.index, 1
	}
	// Live runs are asked for apart, since an old one may be behind any number of a sibling's.
	states := []api.State{api.Running, ""}
	if l.failed {
		states = []api.State{api.Failed}
	}
	seen := make(map[string]bool)
	for _, filter.State = range states {
		newest, err := l.client.ServiceRuns(ctx, l.service, filter)
		if err != nil {
			return nil, err
		}
		for _, run := range newest {
			if !seen[run.Instance] && (l.role == "" || strings.HasPrefix(run.Instance, l.role+"/")) {
				seen[run.Instance], runs = true, append(runs, run)
			}
		}
	}
	slices.SortFunc(runs, func(a, b api.Run) int { return fleet.CompareNames(a.Instance, b.Instance) })
	return runs, nil
}

func (l *serviceLog) follow(ctx context.Context) error {
	var printers sync.WaitGroup
	defer printers.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	for followed := make(map[string]bool); ; {
		runs, err := l.latest(ctx)
		for _, run := range runs {
			if !followed[run.ID] {
				followed[run.ID] = true
				printers.Go(func() {
					if err := l.print(ctx, run, true); outputIsGone(err) {
						l.app.notef("%s: %s", run.Instance, err)
					} else if err != nil {
						stop(err)
					}
				})
			}
		}
		if err == nil {
			err = sleep(ctx, refresh)
		}
		if err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			return err
		}
	}
}

func (l *serviceLog) print(ctx context.Context, run api.Run, follow bool) error {
	out := l.app.stdout
	if l.index < 0 {
		lines := &prefixer{to: out, mu: &l.mu, prefix: run.Instance + " | "}
		defer lines.end()
		out = lines
	}
	_, err := l.app.printOutput(ctx, l.client, run, logOptions{follow: follow, stdout: out, stderr: out, strict: true})
	return err
}

// A prefixer writes whole lines, each after a prefix, so that those of several writers do not mix.
type prefixer struct {
	to     io.Writer
	mu     *sync.Mutex
	prefix string
	rest   []byte
}

func (p *prefixer) Write(data []byte) (int, error) {
	p.rest = append(p.rest, data...)
	whole := bytes.LastIndexByte(p.rest, '\n') + 1
	var out []byte
	for line := range bytes.Lines(p.rest[:whole]) {
		out = append(append(out, p.prefix...), line...)
	}
	p.rest = p.rest[whole:]
	p.mu.Lock()
	defer p.mu.Unlock()
	_, err := p.to.Write(out)
	return len(data), err
}

func (p *prefixer) end() {
	if len(p.rest) > 0 {
		_, _ = p.Write([]byte("\n"))
	}
}
