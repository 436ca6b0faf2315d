package cli

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

const (
	// refresh is how often counts are read. The end of a job is heard at once.
	refresh = 200 * time.Millisecond
	// refreshedJobs bounds the requests in one refresh of many jobs.
	refreshedJobs = 16
	// stopWait is how long to wait for cancelled runs to stop, before leaving them to it.
	stopWait = 15 * time.Second
)

// showProgress waits until the jobs have ended, and leaves them in the slice as they did.
func (a *app) showProgress(ctx context.Context, c *client.Client, jobs []api.Job) error {
	ctx = client.Patient(ctx)
	meter := newMeter(a.stderr)
	defer meter.end()
	for first := 0; first < len(jobs); {
		meter.show(jobs, time.Now())
		for i, wait := first, refresh; i < min(first+refreshedJobs, len(jobs)); i++ {
			if jobs[i].State.Ended() {
				continue
			}
			j, err := c.WatchJob(ctx, jobs[i], wait)
			if err != nil {
				return err
			}
			jobs[i], wait = j, 0
		}
		for first < len(jobs) && jobs[first].State.Ended() {
			first++
		}
	}
	meter.show(jobs, time.Now())
	return nil
}

// A meter shows progress: on a terminal in one line, and elsewhere in a line now and then.
type meter struct {
	w     io.Writer
	width int // of the terminal, or 0
	text  string
	shown time.Time
	gap   time.Duration
}

func newMeter(w io.Writer) *meter { return &meter{w: w, width: screenOf(w).width} }

func (m *meter) show(jobs []api.Job, now time.Time) {
	var sum api.Tasks
	waiting := ""
	for _, j := range jobs {
		t := j.Tasks
		sum = api.Tasks{Total: sum.Total + t.Total, Queued: sum.Queued + t.Queued, Running: sum.Running + t.Running,
			Succeeded: sum.Succeeded + t.Succeeded, Failed: sum.Failed + t.Failed, Cancelled: sum.Cancelled + t.Cancelled, Preempted: sum.Preempted + t.Preempted}
		if waiting == "" {
			waiting = j.Waiting
		}
	}
	done := sum.Total - sum.Queued - sum.Running
	text := fmt.Sprintf("%d/%d tasks done: %s", done, sum.Total, tally(sum))
	if sum.Running == 0 && waiting != "" {
		text += "; waiting: " + line(waiting)
	}
	switch {
	case text == m.text:
		return
	case m.width > 0:
		const cells = 20
		filled := cells * done / sum.Total
		bar := "[" + strings.Repeat("=", filled) + strings.Repeat(" ", cells-filled) + "] " + text
		fmt.Fprintf(m.w, "\r\x1b[K%.*s", m.width-1, bar)
	case done < sum.Total && now.Sub(m.shown) < m.gap:
		return
	default:
		// A log gets lines ever more seldom, so that a long job does not fill it.
		m.gap = min(m.gap+500*time.Millisecond, time.Minute)
		fmt.Fprintln(m.w, text)
	}
	m.text, m.shown = text, now
}

func (m *meter) end() {
	if m.width > 0 && m.text != "" {
		fmt.Fprintln(m.w)
	}
}

// tally writes the counts that are not zero.
func tally(t api.Tasks) string {
	var parts []string
	for _, c := range []struct {
		n     int
		state api.State
	}{{t.Succeeded, api.Succeeded}, {t.Failed, api.Failed}, {t.Cancelled, api.Cancelled}, {t.Preempted, api.Preempted}, {t.Running, api.Running}, {t.Queued, api.Queued}} {
		if c.n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", c.n, c.state))
		}
	}
	return strings.Join(parts, ", ")
}

// abandon cancels the jobs that an interrupted command was waiting for.
func (a *app) abandon(ctx context.Context, c *client.Client, jobs ...api.Job) error {
	ctx = context.WithoutCancel(ctx)
	var stopping []api.Job
	for _, j := range jobs {
		if j.State.Ended() {
			continue
		}
		a.notef("cancelling job %s", fleet.ShortID(j.ID))
		cancelled, err := c.Cancel(ctx, j.ID)
		if err != nil {
			return fleet.Refuse(fleet.Unavailable, "job %s could not be cancelled: %s", fleet.ShortID(j.ID), err).Try("cancel it later with: ostler job cancel %s", j.ID)
		}
		stopping = append(stopping, cancelled)
	}
	deadline := time.Now().Add(stopWait)
	for _, j := range stopping {
		if _, err := awaitStop(ctx, c, j, time.Until(deadline)); err != nil {
			return err
		}
	}
	return exitInterrupted
}

// awaitStop returns a cancelled job once its runs have stopped, or as it is after the wait.
func awaitStop(ctx context.Context, c *client.Client, j api.Job, wait time.Duration) (api.Job, error) {
	if j.State.Ended() || wait <= 0 {
		return j, nil
	}
	return c.WatchJob(ctx, j, wait)
}
