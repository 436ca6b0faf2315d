package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

type runOptions struct {
	spec           api.JobSpec
	env            []string
	nodes          int
	keyFile        *string
	keepOnFailure  bool
	retry, noRetry bool
	detach         bool
}

func (a *app) runCommand() *cobra.Command {
	var opts runOptions
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND...",
		Short: "Run a command on the fleet",
		Long: `Run a command on the fleet. It streams the output, or shows an array's progress,
and exits with the job's status. Interrupting it cancels the job.

The command starts in an empty scratch folder on its node, unless given --workdir, or
--input, which sends a folder from this machine.
It is run a second time only if its node died, or something points at that node.
--retry tries any unexplained failure on another node, and --no-retry forbids all that.`,
		Example: `  ostler run -- uname -a
  ostler run --array 200 --memory 64Mi --timeout 5m -- sh -c 'sha256sum /data/$OSTLER_TASK'
  ostler run --input . --output-path 'reports/*.xml' -- make test`,
	}
	keyed := keyFlag(cmd)
	flags := cmd.Flags()
	flags.SetInterspersed(false) // flags after the command are its own
	flags.StringVar(&opts.spec.Name, "name", "", "a name for the job")
	opts.spec.Array = flags.Int("array", 1, "how many tasks to run, each with its own OSTLER_TASK")
	flags.StringVar(&opts.spec.CPU, "cpu", "", "cores for each run, as 2 or 500m")
	flags.StringVar(&opts.spec.Memory, "memory", "", "memory for each run, as 64Mi; also its limit")
	flags.StringVar(&opts.spec.Timeout, "timeout", "", "how long each run may take, as 5m")
	flags.IntVar(&opts.spec.Priority, "priority", 0, "higher goes first")
	flags.StringVar(&opts.spec.Queue, "queue", "", "the queue to submit to (default: default)")
	flags.StringVar(&opts.spec.Workdir, "workdir", "", "the folder to start in, which must exist on the node")
	flags.StringVar(&opts.spec.Input, "input", "", "a folder on this machine, of which each run gets a copy as its working folder")
	flags.StringArrayVar(&opts.spec.OutputPaths, "output-path", nil, "a pattern of files in the working folder to keep for job fetch; may be given several times")
	flags.StringArrayVarP(&opts.env, "env", "e", nil, "a variable as NAME=VALUE, or NAME to pass on its value here; may be given several times")
	flags.BoolVar(&opts.retry, "retry", false, "it is safe to repeat: try any unexplained failure once on another node")
	flags.BoolVar(&opts.noRetry, "no-retry", false, "never run a task a second time")
	flags.StringVar(&opts.spec.RetryPolicy, "retry-policy", "", "the retry policy to follow (default: the site's)")
	flags.StringVar(&opts.spec.Flavor, "flavor", "", "the sort of node that it needs")
	flags.StringVar(&opts.spec.Image, "image", "", "run it on Kubernetes, in a container of this image")
	flags.StringVar(&opts.spec.Cluster, "cluster", "", "with --image: the cluster (default: any)")
	flags.StringVar(&opts.spec.Namespace, "namespace", "", "with --image: the namespace (default: the cluster's first)")
	flags.IntVar(&opts.nodes, "nodes", 0, "lease and reimage this many whole nodes, and run the command against them from a runner")
	flags.StringVar(&opts.spec.ResourceClass, "resource-class", "", "with --nodes: their class")
	flags.StringVar(&opts.spec.Playbook, "playbook", "", "with --nodes: a playbook to run first, which must exist on the runner")
	flags.BoolVar(&opts.keepOnFailure, "keep-on-failure", false, "with --nodes: keep them leased after a failure, for a while")
	placementFlags(cmd, &opts.spec)
	secretFlags(cmd, &opts.spec)
	opts.keyFile = imageFlags(cmd, &opts.spec.OSType, &opts.spec.OSVersion)
	flags.BoolVarP(&opts.detach, "detach", "d", false, "print the job's id, and do not wait")
	cmd.RunE = func(cmd *cobra.Command, command []string) error {
		if len(command) == 0 && opts.spec.Playbook+opts.spec.Image == "" {
			return usagef(cmd, "there is no command to run; usage: %s", cmd.UseLine())
		} else if flags.Changed("nodes") {
			opts.spec.Nodes = &opts.nodes
		}
		if opts.retry && opts.noRetry {
			return usagef(cmd, "--retry and --no-retry contradict each other")
		}
		spec, err := opts.jobSpec(command)
		if err != nil {
			return err
		}
		a.tidiesUp = !opts.detach
		return a.online(func(ctx context.Context, c *client.Client, _ []string) error {
			// When the terminal goes, the job is cancelled rather than left to print for nobody.
			ctx, stop := withHangUp(ctx)
			defer stop()
			if err := sendInputs(ctx, c, false, &spec); err != nil {
				return err
			}
			if err := ctx.Err(); err != nil {
				return err
			}
			// An interrupt must not lose the id of a job that it is to cancel.
			j, err := c.Submit(keyed(context.WithoutCancel(ctx)), spec)
			if err != nil {
				return err
			} else if opts.detach {
				return a.printSubmitted(j)
			}
			return a.attend(ctx, c, j)
		})(cmd, nil)
	}
	return cmd
}

func (o runOptions) jobSpec(command []string) (spec api.JobSpec, err error) {
	spec = o.spec
	spec.Command, spec.Env = command, make(map[string]string)
	spec.Attached = !o.detach
	if o.retry || o.noRetry {
		spec.Retry = new(o.retry)
	}
	if o.keepOnFailure {
		spec.UnlockOnFailure = new(false)
	}
	if err := complete(&spec, ".", *o.keyFile); err != nil {
		return spec, err
	}
	var refusals []error
	for _, variable := range o.env {
		name, value, ok := strings.Cut(variable, "=")
		if !ok {
			if value, ok = os.LookupEnv(name); !ok {
				refusals = append(refusals, fleet.Refuse(fleet.Invalid, "--env %s passes on a variable that is not set here", name).Try("set it, or write --env %s=VALUE", name))
			}
		}
		spec.Env[name] = value
	}
	for _, p := range checkJob(spec) {
		refusals = append(refusals, &fleet.Refusal{Cause: p.Cause, Remedy: p.Remedy})
	}
	return spec, errors.Join(refusals...)
}

// complete fills in what only this machine knows of a job: its paths as seen from base, and its owner's public key.
func complete(spec *api.JobSpec, base, keyFile string) (err error) {
	if spec.Workdir, err = resolve(base, spec.Workdir); err != nil {
		return err
	}
	if spec.Playbook, err = resolve(base, spec.Playbook); err != nil {
		return err
	}
	if isFolder(spec.Input) {
		if spec.Input, err = resolve(base, spec.Input); err != nil {
			return err
		}
	}
	if spec.SSHKey == "" && (spec.Nodes != nil || keyFile != "") {
		spec.SSHKey, err = publicKey(keyFile)
	}
	return err
}

// printSubmitted prints a new job's id, and fails if the job was rejected.
func (a *app) printSubmitted(j api.Job) error {
	if err := a.print(j, func(w io.Writer) { fmt.Fprintln(w, j.ID) }); err != nil {
		return err
	}
	if j.Subcategory == string(fleet.JobRejected) && j.Category == fleet.CategoryInternal {
		return fleet.Refuse(fleet.Conflict, "the job failed as %s: %s", categoryName(j.Category, j.Subcategory), j.Message).
			Try("change what it asks for, and submit it again; see what the nodes have with: ostler node list")
	}
	return nil
}

// attend stays with a job until it ends, and exits with its status.
func (a *app) attend(ctx context.Context, c *client.Client, j api.Job) (err error) {
	// When the reader of a pipe goes, the job is cancelled rather than left to print for nobody.
	signal.Ignore(syscall.SIGPIPE)
	jobs := []api.Job{j}
	if j.Tasks.Total > 1 {
		err = a.showProgress(ctx, c, jobs)
	} else {
		jobs[0], err = a.followTaskUntilInterrupted(ctx, c, j)
	}
	incomplete, isIncomplete := errors.AsType[incompleteOutput](err)
	if isIncomplete {
		a.report(incomplete)
		err = nil
	}
	if err == nil {
		err = a.noteFiles(ctx, c, j)
	}
	switch {
	case ctx.Err() != nil || errors.Is(err, syscall.EPIPE):
		return a.abandon(ctx, c, j)
	case errors.Is(err, errUnwritable): // Nobody is left to see the job, or to get its output.
		a.report(err)
		if err := a.abandon(ctx, c, j); !errors.Is(err, exitInterrupted) {
			return err
		}
		return exitStatus(1)
	case err != nil:
		return err
	case j.Tasks.Total > 1:
		return a.summarise(ctx, c, jobs, asOne)
	}
	if err := a.concludeTask(ctx, c, jobs[0]); err != nil || !isIncomplete {
		return err
	}
	return exitStatus(1)
}

// followTaskUntilInterrupted is followTask, but returns at an interrupt even while a reader that has stalled blocks its output.
func (a *app) followTaskUntilInterrupted(ctx context.Context, c *client.Client, j api.Job) (api.Job, error) {
	var ended api.Job
	followed := make(chan error, 1)
	// No write to a pipe can be cancelled, and the process ends soon after one is left behind.
	go func() {
		var err error
		ended, err = a.followTask(ctx, c, j)
		followed <- err
	}()
	select {
	case err := <-followed:
		return ended, err
	case <-ctx.Done():
		return j, ctx.Err()
	}
}

// concludeTask ends `run` for a job of one task. Standard output is the job's
// own, so what ostler has to say of a failure goes to standard error.
func (a *app) concludeTask(ctx context.Context, c *client.Client, j api.Job) error {
	if j.State == api.Succeeded && j.Tasks.Retried == 0 && a.format == formatTable {
		return nil
	}
	detail, err := jobDetailOf(client.Patient(ctx), c, j, 0)
	if err != nil {
		return err
	}
	if err := a.print(detail, func(io.Writer) { writeVerdict(a.stderr, detail) }); err != nil || j.State == api.Succeeded {
		return err
	}
	if last := len(detail.Runs) - 1; last >= 0 {
		if code := detail.Runs[last].ExitCode; code != nil && 0 < *code && *code < 256 {
			return exitStatus(*code)
		}
	}
	return exitStatus(1)
}

func writeVerdict(w io.Writer, d jobDetail) {
	where, message, hint := "", d.Message, ""
	if last := len(d.Runs) - 1; last >= 0 {
		where, hint = " on "+d.Runs[last].Node, d.Runs[last].Hint
		if step := d.Runs[last].Step; step != "" {
			where = " at its " + step + " step"
		}
	}
	verdict := where
	if d.Category != "" {
		verdict += ": " + categoryName(d.Category, d.Subcategory)
	}
	if before, _ := splitAtLastStart(d.Runs); len(before) > 0 {
		failed := before[len(before)-1]
		verdict += fmt.Sprintf(", on a retry after its %s step failed as %s", failed.Step, categoryName(failed.Category, failed.Subcategory))
	} else if len(d.Runs) > 1 && d.Runs[len(d.Runs)-1].Cause != "" {
		earlier := d.Runs[len(d.Runs)-2]
		if earlier.State == api.Preempted {
			verdict += ", on a retry after it was preempted on " + earlier.Node
		} else {
			verdict += fmt.Sprintf(", on a retry after failing on %s (blame: %s)", earlier.Node, earlier.Blame)
		}
	}
	fmt.Fprintf(w, "job %s %s%s\n", fleet.ShortID(d.ID), screenOf(w).state(outcomeOf(d.State)), line(verdict))
	writeMessage(w, "  ", message, hint)
}
