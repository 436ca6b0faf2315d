// Package diagnose judges facts about a machine and a site, for ostler doctor.
//
// A failure is something that does not work now. A warning is something that
// works less well than it should, or will stop working. Both have a remedy.
package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// A State is how a check came out.
type State string

// The states of findings.
const (
	OK      State = "ok"
	Skipped State = "skipped"
	Warning State = "warning"
	Failed  State = "failed"
)

// A Finding is the outcome of one check on one thing.
type Finding struct {
	Check  string `json:"check"`
	State  State  `json:"state"`
	Cause  string `json:"cause"`
	Remedy string `json:"remedy"`
}

// Facts are all that has been gathered. Errors are kept as their text.
type Facts struct {
	Cgroups      Cgroups
	Clock        Clock
	Certificates []Certificate
	Keys         []Key
	Disks        []Disk
	Libvirt      *Libvirt // nil unless the machine is, or is to be, a hypervisor
	Agent        *Agent   // nil if the machine has none
	Site         Site
}

// Judge returns at least one finding for each check.
func Judge(f Facts, now time.Time) []Finding {
	return slices.Concat(
		of("cgroups", judgeCgroups(f.Cgroups)),
		of("clock", judgeClock(f.Clock, now)...),
		of("certificates", judgeCertificates(f.Certificates, f.Keys, now)...),
		of("disk", judgeDisks(f.Disks)...),
		of("libvirt", judgeLibvirt(f.Libvirt)...),
		of("agent", judgeAgent(f.Agent)...),
		of("site", judgeSite(f.Site)...),
	)
}

// Count counts the findings that are in a state.
func Count(findings []Finding, state State) (n int) {
	for _, f := range findings {
		if f.State == state {
			n++
		}
	}
	return n
}

func of(check string, findings ...Finding) []Finding {
	for i := range findings {
		findings[i].Check = check
	}
	return findings
}

func found(state State, format string, args ...any) Finding {
	return Finding{State: state, Cause: fmt.Sprintf(format, args...)}
}

func (f Finding) try(format string, args ...any) Finding {
	f.Remedy = fmt.Sprintf(format, args...)
	return f
}

// A Trouble is an error, with its remedy if it came with one.
type Trouble struct{ Cause, Remedy string }

// some names the first few of many.
func some(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
