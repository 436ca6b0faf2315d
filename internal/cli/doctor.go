package cli

import (
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/doctor"
	"github.com/ostler-fleet/ostler/internal/policy/diagnose"
	"github.com/ostler-fleet/ostler/internal/version"
)

func (a *app) doctorCommand() *cobra.Command {
	var opts doctor.Options
	var strict bool
	cmd := &cobra.Command{
		Use:   "doctor [--dir FOLDER]",
		Short: "Check this machine and the site for what usually goes wrong",
		Long: `Check cgroups, the clock, certificates, disks and libvirt on this machine, its
agent if it has one, and the site in use if there is one. It changes nothing.

It exits 1 if a check fails, and with --strict if one warns.`,
		Example: "  ostler doctor\n  ostler doctor --dir /var/lib/ostler-agent\n  ostler doctor --libvirt qemu:///system --strict",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if opts.AgentDir != "" {
				if opts.AgentDir, err = filepath.Abs(opts.AgentDir); err != nil {
					return err
				}
			}
			opts.Site = func() (client.Profile, error) {
				p, err := a.profile()
				return knownServersOf(p).addTo(p), err
			}
			opts.SiteNamed, opts.Committed = a.site != "" || client.SiteInUse() != client.LocalSite, version.Own().CommitTime
			ctx, stop := a.interruptible(cmd.Context())
			defer stop()
			findings := diagnose.Judge(doctor.Gather(ctx, opts), time.Now())
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := a.print(findings, func(w io.Writer) { writeFindings(w, findings) }); err != nil {
				return err
			}
			if diagnose.Count(findings, diagnose.Failed) > 0 || strict && diagnose.Count(findings, diagnose.Warning) > 0 {
				return exitStatus(1)
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&opts.AgentDir, "dir", "", "an agent's folder (default: the package's, if it is there)")
	cmd.Flags().StringVar(&opts.Libvirt, "libvirt", "", "check the libvirt at this URI (default: the agent's, if it has one)")
	cmd.Flags().BoolVar(&strict, "strict", false, "exit 1 for a warning too")
	return cmd
}

func writeFindings(w io.Writer, findings []diagnose.Finding) {
	tones := map[diagnose.State]tone{diagnose.OK: good, diagnose.Warning: wary, diagnose.Failed: bad}
	t := newTable(w, "CHECK", "STATE", "FINDING")
	for _, f := range findings {
		t.tonedRow(func(column int) tone { return []tone{plain, tones[f.State], plain}[column] }, f.Check, string(f.State), f.Cause)
		if f.Remedy != "" {
			t.tonedRow(func(column int) tone { return []tone{plain, plain, advice}[column] }, " ", " ", "hint: "+f.Remedy)
		}
	}
	t.end()
	fmt.Fprintf(w, "\n%s, %s\n", count(diagnose.Count(findings, diagnose.Failed), "failure"), count(diagnose.Count(findings, diagnose.Warning), "warning"))
}
