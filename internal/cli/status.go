package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// An overview is the site's status with its recent failures.
type overview struct {
	api.Status
	Span     string          `json:"span"`
	Failures []categoryTally `json:"failures"`
}

// A categoryTally counts the failed runs of one category.
type categoryTally struct {
	Category string `json:"category"`
	Runs     int    `json:"runs"`
	Blame    struct {
		Job      int `json:"job"`
		Node     int `json:"node"`
		Platform int `json:"platform"`
		Unknown  int `json:"unknown"`
	} `json:"blame"`
}

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the fleet on one screen, with what needs a person first",
		Long: `Show the fleet on one screen: what needs a person, the nodes of each class, the
work, and recent failures by category and blame. What does not fit is summed up.`,
		Example: "  ostler status\n  ostler status --watch\n  ostler status --span 7d -o json",
		Args:    takes(0, 0),
	}
	span := cmd.Flags().String("span", "24h", "how far back to count failures, from 5m to 90d")
	all := cmd.Flags().Bool("all", false, "take more than one screen, rather than sum up")
	cmd.RunE = a.online(func(ctx context.Context, c *client.Client, _ []string) error {
		if *span == "" {
			return usagef(cmd, "--span needs a length of time, as 24h")
		}
		status, err := c.Status(ctx, false)
		if err != nil {
			return err
		}
		trend, err := c.Trend(ctx, *span)
		if err != nil {
			return err
		}
		o := overview{status, *span, byCategory(trend)}
		return a.print(o, func(w io.Writer) { writeOverview(w, o, *all, time.Now()) })
	})
	return cmd
}

// byCategory sums a trend over its time, the most frequent first.
func byCategory(trend api.Trend) []categoryTally {
	tallies, at := []categoryTally{}, make(map[string]int)
	for _, c := range trend.Counts {
		if _, seen := at[c.Category]; !seen {
			at[c.Category], tallies = len(tallies), append(tallies, categoryTally{Category: c.Category})
		}
		t := &tallies[at[c.Category]]
		t.Runs += c.Runs
		switch fleet.Blame(c.Blame) {
		case fleet.BlameJob:
			t.Blame.Job += c.Runs
		case fleet.BlameNode:
			t.Blame.Node += c.Runs
		case fleet.BlamePlatform:
			t.Blame.Platform += c.Runs
		default:
			t.Blame.Unknown += c.Runs
		}
	}
	slices.SortFunc(tallies, func(a, b categoryTally) int { return cmp.Or(b.Runs-a.Runs, cmp.Compare(a.Category, b.Category)) })
	return tallies
}

func writeOverview(w io.Writer, o overview, all bool, now time.Time) {
	s := screenOf(w)
	if all {
		s.width = 0
	}
	sections := append(concernSections(s, o.Status, all, now), classSection(s, o.Classes), workSection(s, o), failureSection(s, o))
	if height := cmp.Or(s.height, usualHeight) - 1; !all { // the shell's prompt takes a line
		shrink(sections, height)
		sections[0].wrap(s.width, height-len(linesOf(sections)))
	}
	for _, l := range linesOf(sections) {
		fmt.Fprintln(w, s.fit(l))
	}
}

func classSection(s screen, classes []api.Class) section {
	var sum api.Class
	for _, c := range classes {
		sum.Up, sum.Suspect, sum.Down, sum.Unreachable = sum.Up+c.Up, sum.Suspect+c.Suspect, sum.Down+c.Down, sum.Unreachable+c.Unreachable
	}
	if sum.Size() == 0 {
		return section{head: []string{
			s.paint(heading, "Nodes:") + " none yet. Make a join token here, and start an agent with it on each:",
			"  " + s.paint(advice, "ostler token create --role agent"),
			"  " + s.paint(advice, "ostler agent --dir FOLDER --join TOKEN"),
		}}
	}
	var states []string
	for i, n := range []int{sum.Up, sum.Suspect, sum.Down, sum.Unreachable} {
		if state := []fleet.NodeState{fleet.NodeUp, fleet.NodeSuspect, fleet.NodeDown, fleet.NodeUnreachable}[i]; n > 0 {
			states = append(states, s.state(fmt.Sprintf("%d %s", n, state)))
		}
	}

	// The classes that are in trouble are the last to be left out.
	rank := func(c api.Class) int { return slices.Index([]bool{c.Brake.Braked > 0, c.Up < c.Size(), true}, true) }
	classes = slices.SortedFunc(slices.Values(classes), func(a, b api.Class) int { return cmp.Or(rank(a)-rank(b), fleet.CompareNames(a.Name, b.Name)) })
	p := &page{screen: s}
	t := newTable(p, "CLASS", "UP", "SUSPECT", "DOWN", "UNREACHABLE", "LEASED", "RUNS", "BRAKE")
	for _, c := range classes {
		brake := "off"
		if c.Brake.Braked > 0 {
			brake = "ON"
		}
		brake += fmt.Sprintf(" (%d/%d)", c.Brake.Held, c.Brake.Limit)
		tones := []tone{2: toneIf(c.Suspect, wary), 3: toneIf(c.Down, bad), 4: toneIf(c.Unreachable, bad), 7: toneIf(c.Brake.Braked, bad)}
		t.tonedRow(func(i int) tone { return tones[i] }, clip(cmp.Or(c.Name, "(none)"), 24), strconv.Itoa(c.Up), strconv.Itoa(c.Suspect), strconv.Itoa(c.Down),
			strconv.Itoa(c.Unreachable), strconv.Itoa(c.Leased), fmt.Sprintf("%d/%d", c.Running, c.Slots), brake)
	}
	t.end()
	return tableSection(s.paint(heading, "Nodes:")+" "+strings.Join(states, ", "), p)
}

func toneIf(n int, t tone) tone {
	if n == 0 {
		return plain
	}
	return t
}

func workSection(s screen, o overview) section {
	var parts []string
	if w := o.Work; w.Jobs > 0 {
		parts = append(parts, fmt.Sprintf("%s, with %s running and %d queued", count(w.Jobs, "job"), count(w.RunningTasks, "task"), w.QueuedTasks))
	}
	if n := o.Work.Services; n > 0 {
		parts = append(parts, count(n, "service"))
	}
	if n := o.Work.VMs; n > 0 {
		parts = append(parts, count(n, "VM"))
	}
	text := cmp.Or(strings.Join(parts, "; "), "none")
	if len(parts)+len(o.Failures) == 0 && slices.ContainsFunc(o.Classes, func(c api.Class) bool { return c.Up > 0 && c.Slots > 0 }) {
		text += ". Start some with: " + s.paint(advice, "ostler run -- uname -a")
	}
	return section{head: []string{s.paint(heading, "Work:") + " " + text}}
}

func failureSection(s screen, o overview) section {
	title := s.paint(heading, "Failed runs in the last "+line(o.Span)+":")
	if len(o.Failures) == 0 {
		return section{head: []string{title + " none"}}
	}
	p, runs := &page{screen: s}, 0
	t := newTable(p, "CATEGORY", "RUNS", "BLAME")
	for _, f := range o.Failures {
		var blames []string
		for i, n := range []int{f.Blame.Node, f.Blame.Platform, f.Blame.Job, f.Blame.Unknown} {
			if n > 0 {
				blames = append(blames, fmt.Sprintf("%s %d", []fleet.Blame{fleet.BlameNode, fleet.BlamePlatform, fleet.BlameJob, fleet.BlameUnknown}[i], n))
			}
		}
		runs += f.Runs
		t.row(clip(cmp.Or(f.Category, "(none)"), 32), strconv.Itoa(f.Runs), strings.Join(blames, ", "))
	}
	t.end()
	return tableSection(fmt.Sprintf("%s %d; see %s", title, runs, s.paint(advice, "ostler events --kind run.failed")), p)
}
