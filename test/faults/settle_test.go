package faults

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/test/faults/check"
	"github.com/ostler-fleet/ostler/test/rig"
)

// settleWithin is long, since only a failing run spends it.
const settleWithin = 2 * time.Minute

// settle stops the load, and waits until the site has finished all that it was asked for.
func (l *load) settle() error {
	defer time.AfterFunc(settleWithin, l.abort).Stop()
	if stuck := l.finish(); stuck != "" {
		return fmt.Errorf("client %s never got to the end of its step", stuck)
	}
	u := l.newUser("settler", l.token, patient)
	unrest := errors.New("it does not answer")
	for ; l.ctx.Err() == nil; pause(l.ctx, 200*time.Millisecond) {
		if err := u.unrest(); err == nil {
			return nil
		} else if l.ctx.Err() == nil {
			unrest = err
		}
	}
	return unrest
}

// unrest says what the site has yet to do. It brings up the nodes that the last jobs have had held.
func (u *user) unrest() error {
	nodes, err := read(u.ctx, u.caller, func(ctx context.Context, c *client.Client) ([]api.Node, error) { return c.Nodes(ctx) })
	problems, slots := []error{err}, 0
	for _, n := range nodes {
		if slots += n.Used.Slots; !n.Reachable || n.Lease != nil || n.Busy != "" {
			problems = append(problems, fmt.Errorf("node %s is %s, with the lease %v; %s", n.Name, n.State, n.Lease, n.Busy))
		} else if n.State != "up" && n.Name != mothballed {
			u.bringUp(n.Name)
		}
	}
	for _, state := range []api.State{api.Queued, api.Running} {
		page, err := read(u.ctx, u.caller, func(ctx context.Context, c *client.Client) (api.JobPage, error) {
			return c.JobPage(ctx, client.JobFilter{State: state, Limit: 3}, "")
		})
		problems = append(problems, err)
		for _, j := range page.Jobs {
			problems = append(problems, fmt.Errorf("job %s is %s: %s", j.ID, j.State, j.Waiting))
		}
	}
	s, err := read(u.ctx, u.caller, func(ctx context.Context, c *client.Client) (api.Service, error) { return c.Service(ctx, service) })
	problems = append(problems, err)
	var instances []string
	for _, role := range s.Roles {
		if role.Ready != role.Count || len(role.Instances) != role.Count {
			problems = append(problems, fmt.Errorf("role %s has %d ready of %d: %+v", role.Name, role.Ready, role.Count, role.Waiting))
		}
		for _, i := range role.Instances {
			instances = append(instances, i.Run)
		}
	}
	if slices.Sort(instances); !slices.Equal(instances, u.liveInstances()) || slots != len(instances) {
		problems = append(problems, fmt.Errorf("the instances are %q, those alive are %q, and %d slots are in use", instances, u.liveInstances(), slots))
	}
	for _, m := range u.servers {
		if !m.ready.Load() {
			problems = append(problems, fmt.Errorf("server %s is not ready", m.name))
		}
	}
	return errors.Join(problems...)
}

func (s *site) liveInstances() (runs []string) {
	for args := range maps.Values(rig.Processes(s.path("instance"))) {
		runs = append(runs, filepath.Base(args[0]))
	}
	slices.Sort(runs)
	return runs
}

// conclude returns the whole history, with the site as it is now.
func (l *load) conclude() (check.History, error) {
	var cancel context.CancelFunc
	l.ctx, cancel = context.WithTimeout(l.t.Context(), 5*time.Minute)
	defer cancel()
	u, h := l.newUser("auditor", l.token, time.Minute), l.history
	var err error
	if h.Marks, err = l.marks(); err != nil {
		return h, err
	}
	if h.Heads, err = l.heads(); err != nil {
		return h, err
	}
	f := &h.Final
	f.Foreign, f.Guests = l.foreign, l.guests("")
	err = u.insist(l.ctx, func(ctx context.Context, c *client.Client) error {
		var errs [5]error
		var s api.Service
		f.Jobs, errs[0] = client.Collect(c.Jobs(ctx, client.JobFilter{}))
		f.Leases, errs[1] = client.Collect(c.Leases(ctx, client.LeaseFilter{Ended: true}))
		f.Nodes, errs[2] = c.Nodes(ctx)
		f.VMs, errs[3] = c.VMs(ctx)
		s, errs[4] = c.Service(ctx, service)
		f.Scaled = scaledCount(s)
		return errors.Join(errs[:]...)
	})
	if err == nil {
		f.Runs, err = u.runs(f.Jobs, h.Marks)
	}
	if err == nil {
		f.Events, _, err = readEvents(u, client.Beginning)
	}
	return h, err
}

// runs returns the runs of all jobs, and the instances that have begun.
func (u *user) runs(jobs []api.Job, marks []check.Mark) (all []api.Run, err error) {
	for _, j := range jobs {
		runs, err := read(u.ctx, u.caller, func(ctx context.Context, c *client.Client) ([]api.Run, error) {
			return client.Collect(c.Runs(ctx, j.ID, client.RunFilter{}))
		})
		if err != nil {
			return nil, err
		}
		all = append(all, runs...)
	}
	for _, m := range marks {
		if m.What != check.Began || m.Job != "" || slices.ContainsFunc(all, func(r api.Run) bool { return r.ID == m.Run }) {
			continue
		}
		// The checker tells of one that the site does not know.
		if run, err := read(u.ctx, u.caller, func(ctx context.Context, c *client.Client) (api.Run, error) { return c.Run(ctx, m.Run) }); err == nil {
			all = append(all, run)
		}
	}
	return all, u.ctx.Err()
}

func (s *site) marks() (marks []check.Mark, err error) {
	text, err := os.ReadFile(s.path("marks"))
	for line := range strings.Lines(string(text)) {
		fields := strings.Split(strings.TrimSpace(line), "|")
		micros, err := strconv.ParseInt(strings.NewReplacer(".", "", ",", "").Replace(fields[0]), 10, 64)
		if err != nil || len(fields) != 7 {
			return nil, fmt.Errorf("a run wrote %q", line)
		}
		marks = append(marks, check.Mark{At: time.UnixMicro(micros).Sub(s.began), Run: fields[1], Node: fields[2], What: fields[3], Job: fields[4], Task: fields[5], Detail: fields[6]})
	}
	return marks, err
}
