package cli

import (
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/internal/evidence/history"
	"github.com/ostler-fleet/ostler/internal/evidence/sacct"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/audit"
)

type auditFlags struct {
	site, since, zone, timeFormat string
	scontrol                      bool
}

func (a *app) auditCommand() *cobra.Command {
	var flags auditFlags
	cmd := &cobra.Command{
		Use:   "audit FILE...",
		Short: "Name the broken nodes in a Slurm or ostler job history",
		Long: `Replay a job history, and name the nodes that ostler would have marked down:
when, why, and how many failed jobs that would have spared. No server is needed.

Each FILE holds the output of one of these; - is standard input.

  ` + sacct.Command + `
  ` + sacct.JSONCommand + `
  ` + history.Command + `

--scontrol takes sacct's text only without JobName, or any other column of
users' own text, since a line end in that would forge a row.

The exit status is 0 whether or not a node is named.`,
		Example: `  ostler audit jobs.txt
  ostler audit --since 24h -o json january.txt.gz february.txt
  ostler audit --since 15m --scontrol jobs.json | sh`,
		Args: takes(1, -1),
		RunE: func(cmd *cobra.Command, paths []string) error { return a.audit(cmd, flags, paths) },
	}
	cmd.Flags().StringVar(&flags.site, "config", "", "take the blame settings from this site `file`")
	cmd.Flags().StringVar(&flags.since, "since", "", "report only verdicts since this `time`, or this long ago, as 24h; older evidence still counts")
	cmd.Flags().BoolVar(&flags.scontrol, "scontrol", false, "print only a drain command for each node that is still marked down")
	cmd.Flags().StringVar(&flags.zone, "timezone", "UTC", "the `zone` of sacct's times, as Europe/Paris or Local")
	cmd.Flags().StringVar(&flags.timeFormat, "time-format", "", "the `layout` of sacct's times if it is ambiguous, as '%d/%m/%Y %H:%M:%S'")
	return cmd
}

func (a *app) audit(cmd *cobra.Command, flags auditFlags, paths []string) error {
	if i := slices.Index(paths, "-"); i >= 0 && (flags.site == "-" || slices.Contains(paths[i+1:], "-")) {
		return usagef(cmd, "standard input can be read only once")
	}
	if flags.scontrol && a.format != formatTable {
		return usagef(cmd, "--scontrol prints commands, so it cannot go with --output %s", a.format)
	}
	zone, err := time.LoadLocation(flags.zone)
	if err != nil {
		return fleet.Refuse(fleet.Invalid, "--timezone: this machine knows no zone named %q", flags.zone).Try("give one such as Europe/Paris, UTC or Local")
	}
	clock, err := sacct.NewClock(zone, flags.timeFormat)
	if err != nil {
		return fleet.Refuse(fleet.Invalid, "--time-format: %s", err).Try("write it as for strftime, or run sacct again with SLURM_TIME_FORMAT=standard")
	}
	since, err := parseAuditSince(flags.since, clock, time.Now())
	if err != nil {
		return err
	}
	site, err := a.readSite(flags.site)
	if err != nil {
		return err
	}

	var runs audit.History
	files := make([]auditedFile, len(paths))
	for i, path := range paths {
		if files[i], err = a.readHistory(path, clock, &runs); err != nil {
			return err
		}
		if flags.scontrol {
			files[i], err = admitForDrains(files[i])
			if err != nil {
				return err
			}
		}
		a.noteOmissions(files[i])
	}
	report, err := audit.Replay(&runs, site.Blame.Ledger, site.Blame.Brake)
	if err != nil {
		return err
	}
	result := newAuditResult(report, files, since)
	return a.print(result, func(w io.Writer) {
		if flags.scontrol {
			a.writeDrains(w, result)
		} else {
			result.write(w, zone)
		}
	})
}

// parseAuditSince reads a duration back from now, a time or a date. Nothing gives the zero time.
func parseAuditSince(text string, clock *sacct.Clock, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if ago, err := fleet.ParseDuration(text); err == nil {
		return now.Add(-ago).Truncate(time.Second), nil
	}
	for _, form := range []string{text, text + " 00:00"} {
		if t, ok := clock.Parse(form); ok {
			return t, nil
		}
	}
	return time.Time{}, fleet.Refuse(fleet.Invalid, "--since: %q is neither a duration nor a time", text).
		Try("give one such as 24h, 7d, 2026-03-01 or 2026-03-01T09:00")
}

// noteOmissions says what a file's verdicts had to do without.
func (a *app) noteOmissions(f auditedFile) {
	for _, s := range f.Skipped {
		if s.FirstLine > 0 {
			a.notef("%s:%d: skipped %s with %s: %q", f.Name, s.FirstLine, count(s.Count, "line"), s.Reason, s.Example)
		} else {
			a.notef("%s: skipped %s with %s, such as %s", f.Name, count(s.Count, "run"), s.Reason, s.Example)
		}
	}
	if len(f.Lacks) > 0 {
		a.notef("%s: verdicts are less sure without %s; see: ostler audit --help", f.Name, strings.Join(f.Lacks, ", "))
	}
}
