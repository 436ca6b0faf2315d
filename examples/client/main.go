// This program submits an array job through ostler's Go client, waits for it, and
// prints what each run printed. With a site running, as under `ostler up`:
//
//	ostler example client && cd client
//	go mod init example.com/hello && go mod tidy
//	go run .
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
)

func main() {
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		var hinted interface{ Hint() string }
		if errors.As(err, &hinted) {
			fmt.Fprintln(os.Stderr, "hint:", hinted.Hint())
		}
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	// As the command line does: OSTLER_URL and OSTLER_TOKEN, the server on this machine, or a login.
	profile, err := client.FindProfile()
	if err != nil {
		return err
	}
	c, err := client.New(profile)
	if err != nil {
		return err
	}
	defer c.Close()

	job, err := c.Submit(ctx, api.JobSpec{
		Name:    "hello",
		Command: []string{"sh", "-c", `echo "hello from task $OSTLER_TASK on $OSTLER_NODE"`},
		Array:   new(3),
	})
	if err != nil {
		return err
	}
	if job, err = c.WaitJob(ctx, job); err != nil {
		return err
	}
	for run, err := range c.Runs(ctx, job.ID, client.RunFilter{}) {
		if err == nil {
			err = printOutput(ctx, c, run)
		}
		if err != nil {
			return err
		}
	}
	fmt.Printf("job %s: %d of %d tasks succeeded\n", job.Name, job.Tasks.Succeeded, job.Tasks.Total)
	if job.State != api.Succeeded {
		return fmt.Errorf("the job %s: %s", job.State, job.Message)
	}
	return nil
}

func printOutput(ctx context.Context, c *client.Client, run api.Run) (err error) {
	for output := (api.Output{}); !output.Done; {
		if output, err = c.Output(ctx, run.ID, output.Next, true); err != nil {
			return err
		}
		for _, piece := range output.Pieces {
			fmt.Printf("%s", piece.Data)
		}
	}
	return nil
}
