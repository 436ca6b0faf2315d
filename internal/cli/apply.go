package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/config"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/work/inventory"
	"github.com/ostler-fleet/ostler/internal/work/job"
	"github.com/ostler-fleet/ostler/internal/work/queue"
	"github.com/ostler-fleet/ostler/internal/work/service"
)

func (a *app) applyCommand() *cobra.Command {
	var files []string
	var dryRun, wait bool
	cmd := &cobra.Command{
		Use:   "apply -f FILE...",
		Short: "Apply the jobs, services, nodes, flavors and retry policies in YAML or JSON files",
		Long: `Submit the jobs, and create or update the services, nodes, flavors and retry policies, in YAML or
JSON files. If any has a mistake, every mistake is listed and nothing changes.
- is standard input.`,
		Example: "  ostler apply -f job.yaml --wait\n  ostler example checksum | ostler apply -f - --wait",
	}
	keyed := keyFlag(cmd)
	cmd.Flags().StringArrayVarP(&files, "filename", "f", nil, "a file to apply; may be given several times")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "check the files against the site, and change nothing")
	cmd.Flags().BoolVar(&wait, "wait", false, "wait for the services to be ready and the jobs to end, and exit 0 only if all went well; interrupting cancels the jobs")
	cmd.RunE = func(cmd *cobra.Command, more []string) error {
		// A shell turns -f *.yaml into one flag and several arguments.
		if files = append(files, more...); len(files) == 0 {
			return usagef(cmd, "there is no file to apply")
		}
		documents, err := a.readResources(files)
		if err != nil {
			return err
		}
		a.tidiesUp = wait
		return a.online(func(ctx context.Context, c *client.Client, _ []string) error {
			if wait {
				var stop context.CancelFunc
				ctx, stop = withHangUp(ctx)
				defer stop()
			}
			applied, err := apply(keyed(ctx), c, documents, dryRun)
			if err != nil {
				return err
			} else if wait && !dryRun {
				return a.awaitApplied(ctx, c, applied)
			}
			return a.print(applied, func(w io.Writer) { writeApplied(w, applied) })
		})(cmd, nil)
	}
	return cmd
}

// readResources reads files, and refuses them with every mistake that can be found without a server.
func (a *app) readResources(paths []string) ([]config.Document, error) {
	var all []config.Document
	var mistakes config.Mistakes
	for _, path := range paths {
		name, data, err := a.readFile(path, config.MaxFileSize)
		if err != nil {
			return nil, err
		}
		documents, err := config.ParseResources(name, data)
		var inFile config.Mistakes
		if err != nil && !errors.As(err, &inFile) {
			return nil, err
		}
		mistakes = append(mistakes, inFile...)
		for _, d := range documents {
			var problems []fleet.Problem
			switch r := d.Resource; {
			case r.Job != nil:
				if err := complete(r.Job, filepath.Dir(path), ""); err != nil {
					return nil, err
				}
				problems = checkJob(*r.Job)
			case r.Service != nil:
				for i := range r.Service.Roles {
					role := &r.Service.Roles[i]
					if role.Workdir, err = resolve(filepath.Dir(path), role.Workdir); err != nil {
						return nil, err
					}
				}
				_, problems = service.Check(*r.Service)
			case r.RetryPolicy != nil:
				_, problems = job.CheckPolicy(*r.RetryPolicy)
			case r.Node != nil:
				_, problems = inventory.CheckNode(*r.Node)
			case r.Flavor != nil:
				_, problems = inventory.CheckFlavor(*r.Flavor)
			case r.Queue != nil:
				_, problems = queue.Check(*r.Queue)
			}
			mistakes = append(mistakes, locate(d, problems...)...)
		}
		all = append(all, documents...)
	}
	return all, mistakes.Err()
}

// resolve makes a path absolute, as seen from base. An empty one stays empty.
func resolve(base, path string) (string, error) {
	if path == "" || filepath.IsAbs(path) {
		return path, nil
	}
	return filepath.Abs(filepath.Join(base, path))
}

func locate(d config.Document, problems ...fleet.Problem) (mistakes config.Mistakes) {
	for _, p := range problems {
		if m, ok := d.Mistake(p); ok {
			mistakes = append(mistakes, m)
		}
	}
	return mistakes
}

// apply applies documents, and places the problems that the server finds at their lines.
func apply(ctx context.Context, c *client.Client, documents []config.Document, dryRun bool) ([]api.Applied, error) {
	request := api.Apply{DryRun: dryRun}
	var jobs []*api.JobSpec
	for _, d := range documents {
		request.Resources, jobs = append(request.Resources, d.Resource), append(jobs, d.Resource.Job)
	}
	if err := sendInputs(ctx, c, dryRun, jobs...); err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// An interrupt must not lose the ids of the jobs that it is to cancel.
	applied, err := c.Apply(context.WithoutCancel(ctx), request)
	var refusal *api.Error
	if !errors.As(err, &refusal) || len(refusal.Problems) == 0 {
		return applied, err
	}
	var mistakes config.Mistakes
	for _, p := range refusal.Problems {
		mistakes = append(mistakes, locate(documents[p.Resource], fleet.Problem{Field: p.Field, Cause: p.Message, Remedy: p.Remedy})...)
	}
	return nil, mistakes.Err()
}

func writeApplied(w io.Writer, applied []api.Applied) {
	t := newTable(w, "KIND", "NAME", "ID", "RESULT")
	for _, r := range applied {
		t.row(r.Kind, r.Name, r.ID, r.Result)
	}
	t.end()
}

// awaitApplied waits for the applied services and jobs, cancels the jobs if it is interrupted, and sums them up.
func (a *app) awaitApplied(ctx context.Context, c *client.Client, applied []api.Applied) error {
	var jobs []api.Job
	for _, r := range applied {
		if r.Kind != "Job" {
			continue
		}
		j, err := c.Job(client.Patient(context.WithoutCancel(ctx)), r.ID)
		if err != nil {
			return err
		}
		jobs = append(jobs, j)
	}
	var unready []error
	for _, r := range applied {
		if r.Kind == "Service" && ctx.Err() == nil {
			s, err := a.awaitSteady(ctx, c, r.Name, r.Result != "unchanged")
			if err == nil {
				a.notef("service %s is %s: %s", s.Name, serviceState(s), readyCounts(s))
			}
			unready = append(unready, err)
		}
	}
	if len(jobs) == 0 {
		return errors.Join(append(unready, ctx.Err(), a.print(applied, func(w io.Writer) { writeApplied(w, applied) }))...)
	}
	if err := a.showProgress(ctx, c, jobs); ctx.Err() != nil {
		return a.abandon(ctx, c, jobs...)
	} else if err != nil {
		return err
	}
	err := a.summarise(ctx, c, jobs, asList)
	return cmp.Or(errors.Join(unready...), err)
}
