// Package doctor gathers the facts that package diagnose judges. It changes nothing, and needs no root.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/agent"
	"github.com/ostler-fleet/ostler/internal/policy/diagnose"
)

// patience bounds each question to a server or to libvirt, since one that hangs is among the things to be found.
const patience = 5 * time.Second

// Where the package's units keep their data.
const (
	packagedHome  = "/var/lib/ostler"
	packagedAgent = "/var/lib/ostler-agent"
)

// Options say what to look at.
type Options struct {
	AgentDir string
	Libvirt  string // by default, the agent's
	// Site returns the site in use. SiteNamed says that the user chose it, so it is not just absent if that fails.
	Site      func() (client.Profile, error)
	SiteNamed bool
	Committed time.Time // when this program's source was
}

// Gather looks at the machine, its agent and the site in use.
func Gather(ctx context.Context, opts Options) diagnose.Facts {
	home, _ := client.Home() // without one, there is no server's disk to look at
	// A home that is named means a site of the user's own, as it does to other commands.
	if os.Getenv("OSTLER_HOME") == "" {
		if exists(packagedHome) && !exists(filepath.Join(home, client.ProfileFile)) {
			home = packagedHome
		}
		if opts.AgentDir == "" && exists(packagedAgent) {
			opts.AgentDir = packagedAgent
		}
	}
	f := diagnose.Facts{Clock: diagnose.Clock{Synchronised: synchronised(), Committed: opts.Committed}}
	if home != "" && (opts.AgentDir == "" || exists(home)) {
		database := filepath.Join(home, "ostler.db")
		f.Disks, f.Keys = append(f.Disks, diskOf(home)), keysIn(database, filepath.Join(home, client.ProfileFile), filepath.Join(home, "secret.key"))
		f.Disks[0].SQLite = exists(database)
	}
	var found agent.Inspection
	if opts.AgentDir != "" {
		found = gatherAgent(ctx, &f, opts.AgentDir)
	}
	f.Cgroups = cgroupsOf(found.Keeper)
	f.Cgroups.Elsewhere = found.Keeper == nil && (opts.AgentDir != "" || home == packagedHome)
	if uri := cmp.Or(opts.Libvirt, found.Libvirt); uri != "" {
		f.Libvirt = libvirtAt(ctx, uri)
	}
	gatherSite(ctx, &f, opts, home)
	return f
}

func gatherAgent(ctx context.Context, f *diagnose.Facts, dir string) agent.Inspection {
	disk := diskOf(dir)
	disk.OfAgent = true
	found, err := agent.Inspect(dir)
	f.Disks, f.Keys = append(f.Disks, disk), append(f.Keys, keysIn(found.KeyFile)...)
	f.Agent = &diagnose.Agent{Dir: dir, Denied: errors.Is(err, fs.ErrPermission), Trouble: troubleOf(err), Running: found.Running}
	if found.Certificate == nil {
		return found
	}
	f.Agent.Name, f.Certificates = found.Name, append(f.Certificates, certificate(diagnose.OfAgent, found.Name, found.Certificate))
	noted := false
	for _, p := range probePinned(ctx, found.Servers, found.CA) {
		if f.Agent.Servers = append(f.Agent.Servers, p.Answer); p.ours && !noted {
			noted = true
			p.note(f)
		}
	}
	return found
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func troubleOf(err error) (t diagnose.Trouble) {
	var hinted interface{ Hint() string }
	if errors.As(err, &hinted) {
		t.Remedy = hinted.Hint()
	}
	if err != nil {
		t.Cause = err.Error()
	}
	return t
}
