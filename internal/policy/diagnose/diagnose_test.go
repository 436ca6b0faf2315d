package diagnose

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

var now = time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)

// healthy is a packaged hypervisor, whose user has logged in to its site.
func healthy() Facts {
	return Facts{
		Cgroups:      Cgroups{Keeper: true, Version: "v2", Dir: "/sys/fs/cgroup/ostler.slice/run-1.scope", Kernel: "6.1.0-9", KernelHasMemory: true, HasMemory: true, Limiting: true, Writable: true},
		Clock:        Clock{Synchronised: new(true), Committed: now.Add(-day), Readings: []Reading{{"s:1", now, now, now}}},
		Certificates: []Certificate{{OfAgent, "n1", now.Add(-day), now.Add(300 * day)}},
		Keys:         []Key{{Path: "/a/agent.json"}},
		Disks:        []Disk{{Path: "/a", Size: 100 * fleet.GiB, Free: 50 * fleet.GiB, Inodes: 1e6, FreeInodes: 1e5}},
		Libvirt:      &Libvirt{URI: "qemu:///system", QemuImg: true, KVM: true},
		Agent:        &Agent{Dir: "/a", Name: "n1", Running: true, Servers: []Answer{{Address: "s:1"}}},
		Site:         Site{URL: "https://s:1", Nodes: []Node{{Name: "n1"}, {Name: "n2"}}},
	}
}

// A change to healthy facts gives one finding that is not OK, with those words in its cause or remedy, or none.
type change struct {
	name  string
	apply func(*Facts)
	state State
	words string
}

func try(t *testing.T, check string, changes []change) {
	t.Helper()
	for _, tt := range changes {
		t.Run(tt.name, func(t *testing.T) {
			facts := healthy()
			tt.apply(&facts)
			got := slices.DeleteFunc(Judge(facts, now), func(f Finding) bool { return f.State == OK })
			switch {
			case tt.state == OK && len(got) == 0:
			case len(got) != 1 || got[0].Check != check || got[0].State != tt.state || !strings.Contains(got[0].Cause+"\n"+got[0].Remedy, tt.words):
				t.Errorf("got %+v, want %s with %q", got, tt.state, tt.words)
			case tt.state != Skipped && got[0].Remedy == "":
				t.Errorf("%+v has no remedy", got[0])
			}
		})
	}
}

func TestEveryCheckHasAFinding(t *testing.T) {
	for _, facts := range []Facts{{}, healthy()} {
		var checks []string
		for _, f := range Judge(facts, now) {
			checks = append(checks, f.Check)
		}
		if got := strings.Join(slices.Compact(checks), " "); got != "cgroups clock certificates disk libvirt agent site" {
			t.Errorf("the checks are %s", got)
		}
	}
}

func TestCgroups(t *testing.T) {
	const unit = "/sys/fs/cgroup/system.slice/agent.service"
	shell := func(f *Facts) *Cgroups { f.Cgroups.Keeper, f.Cgroups.Limiting = false, false; return &f.Cgroups }
	try(t, "cgroups", []change{
		{"not mounted", func(f *Facts) { f.Cgroups = Cgroups{Missing: "no mount"} }, Warning, "no mount"},
		{"no controller", func(f *Facts) { f.Cgroups.KernelHasMemory = false }, Warning, "cgroup_enable=memory"},
		{"v2 on an old kernel", func(f *Facts) { f.Cgroups.Kernel = "5.4.0-42" }, Warning, "5.7"},
		{"5.10 is after 5.7", func(f *Facts) { f.Cgroups.Kernel = "5.10.0" }, OK, ""},
		{"v1 on an old kernel", func(f *Facts) { f.Cgroups.Version, f.Cgroups.Kernel = "v1", "4.19" }, OK, ""},
		{"not delegated", func(f *Facts) { f.Cgroups.HasMemory = false }, Warning, "Delegate=yes"},
		{"v1 without root", func(f *Facts) { f.Cgroups.Version, f.Cgroups.Writable = "v1", false }, Warning, "as root"},
		{"a login's cgroup", func(f *Facts) { shell(f).Shared = true }, Warning, "shared"},
		{"a cgroup that is yet to be prepared", func(f *Facts) { shell(f) }, OK, ""},
		{"a keeper that could not prepare its own", func(f *Facts) { f.Cgroups.Limiting = false }, Warning, "shared"},
		{"the doctor's cgroup is not the agent's", func(f *Facts) { shell(f).Elsewhere, f.Cgroups.Writable = true, false }, OK, ""},
		{"a keeper in its agent's unit", func(f *Facts) { f.Cgroups.Dir = unit }, Warning, "OSTLER_SLICE"},
		{"the same on v1", func(f *Facts) { f.Cgroups.Dir, f.Cgroups.Version = unit, "v1" }, OK, ""},
	})
}

func TestClock(t *testing.T) {
	server := func(ahead, took time.Duration) func(*Facts) {
		return func(f *Facts) { f.Clock.Readings = []Reading{{"s:1", now, now.Add(ahead), now.Add(took)}} }
	}
	try(t, "clock", []change{
		{"not synchronised", func(f *Facts) { f.Clock.Synchronised = new(false) }, Warning, "set-ntp"},
		{"the kernel will not say", func(f *Facts) { f.Clock.Synchronised = nil }, Skipped, "does not say"},
		{"before the program", func(f *Facts) { f.Clock.Committed = now.AddDate(1, 0, 0) }, Failed, "2026-06-01"},
		{"a little behind", server(4*time.Second, 0), OK, ""},
		{"behind", server(time.Minute, 0), Warning, "1m0s behind"},
		{"ahead", server(-time.Minute, 0), Warning, "59s ahead of"},
		{"a slow reply is no skew", server(9*time.Second, 10*time.Second), OK, ""},
		{"beyond what TLS allows", server(25*time.Hour, 0), Failed, "TLS"},
	})
}

func TestCertificates(t *testing.T) {
	lasting := func(role Role, left time.Duration) func(*Facts) {
		return func(f *Facts) { f.Certificates[0].Role, f.Certificates[0].NotAfter = role, now.Add(left) }
	}
	try(t, "certificates", []change{
		{"none", func(f *Facts) { f.Certificates = nil }, Skipped, "no agent or server"},
		{"an agent's is about to be renewed", lasting(OfAgent, 180*day), OK, ""},
		{"an agent's was not renewed", lasting(OfAgent, 100*day), Warning, "reach the server"},
		{"an agent's has expired", lasting(OfAgent, -time.Hour), Failed, "--join"},
		{"a given one has a month", lasting(Given, 30*day), OK, ""},
		{"a given one has a week", lasting(Given, 7*day), Warning, "expires on 2026-06-08"},
		{"a given one has expired", lasting(Given, -time.Hour), Failed, "--tls-cert"},
		{"the server's own has expired", lasting(OfServer, -time.Hour), Failed, "clocks"},
		{"the CA has expired", lasting(OfAuthority, -time.Hour), Failed, "the CA"},
		{"not yet valid", func(f *Facts) { f.Certificates[0].NotBefore = now.Add(day) }, Failed, "not valid until"},
		{"a key that all may read", func(f *Facts) { f.Keys[0].Exposed = true }, Failed, "chmod 600 /a/agent.json"},
	})
}

func TestDisk(t *testing.T) {
	try(t, "disk", []change{
		{"none", func(f *Facts) { f.Disks = nil }, Skipped, "OSTLER_HOME"},
		{"out of reach", func(f *Facts) { f.Disks[0].Unseen = "permission denied" }, Failed, "permission denied"},
		{"read-only", func(f *Facts) { f.Disks[0].ReadOnly = true }, Failed, "read-only"},
		{"full", func(f *Facts) { f.Disks[0].Free = fleet.MiB }, Failed, "retention.history"},
		{"an agent's is full", func(f *Facts) { f.Disks[0].Free, f.Disks[0].OfAgent = 0, true }, Failed, "retention.scratch"},
		{"under a twentieth", func(f *Facts) { f.Disks[0].Free = 4 * fleet.GiB }, Warning, "4Gi free of 100Gi"},
		{"a small share of a vast disk", func(f *Facts) { f.Disks[0].Size = fleet.PiB }, OK, ""},
		{"no inodes", func(f *Facts) { f.Disks[0].FreeInodes = 0 }, Failed, "inode"},
		{"few inodes", func(f *Facts) { f.Disks[0].FreeInodes = 10 }, Warning, "10 inodes"},
		{"inodes are not counted", func(f *Facts) { f.Disks[0].Inodes, f.Disks[0].FreeInodes = 0, 0 }, OK, ""},
		{"SQLite over NFS", func(f *Facts) { f.Disks[0].SQLite, f.Disks[0].Medium = true, Network }, Failed, "PostgreSQL"},
		{"NFS without SQLite", func(f *Facts) { f.Disks[0].Medium = Network }, OK, ""},
		{"tmpfs", func(f *Facts) { f.Disks[0].Medium = Memory }, Warning, "reboot"},
		{"noexec under an agent", func(f *Facts) { f.Disks[0].NoExec, f.Disks[0].OfAgent = true, true }, Warning, "noexec"},
		{"noexec under a server", func(f *Facts) { f.Disks[0].NoExec = true }, OK, ""},
	})
}

func TestLibvirt(t *testing.T) {
	try(t, "libvirt", []change{
		{"no hypervisor", func(f *Facts) { f.Libvirt = nil }, Skipped, "--libvirt"},
		{"not running", func(f *Facts) { f.Libvirt.Trouble.Cause = "no socket" }, Failed, "systemctl start libvirtd"},
		{"denied", func(f *Facts) { f.Libvirt.Trouble.Cause, f.Libvirt.Denied = "denied", true }, Failed, "group libvirt"},
		{"a bad URI", func(f *Facts) { f.Libvirt.Trouble = Trouble{"malformed", "give another"} }, Failed, "give another"},
		{"no qemu-img", func(f *Facts) { f.Libvirt.QemuImg = false }, Failed, "qemu-utils"},
		{"no KVM", func(f *Facts) { f.Libvirt.KVM = false }, Warning, "/dev/kvm"},
	})
}

func TestAgent(t *testing.T) {
	answers := func(all ...Answer) func(*Facts) { return func(f *Facts) { f.Agent.Servers = all } }
	silent := Answer{Address: "s:2", Silent: "refused"}
	try(t, "agent", []change{
		{"none", func(f *Facts) { f.Agent = nil }, Skipped, "--dir"},
		{"another user's", func(f *Facts) { f.Agent = &Agent{Denied: true} }, Skipped, "root"},
		{"damaged", func(f *Facts) { f.Agent = &Agent{Trouble: Trouble{"bad JSON", "join again"}} }, Failed, "bad JSON"},
		{"never joined", func(f *Facts) { f.Agent = &Agent{} }, Failed, "--join"},
		{"stopped", func(f *Facts) { f.Agent.Running = false }, Failed, "not running"},
		{"one address of two answers", answers(silent, Answer{Address: "s:1"}), OK, ""},
		{"none answers", answers(silent), Failed, "s:2: refused"},
		{"another site answers", answers(Answer{Address: "s:1", Untrusted: "another CA"}, silent), Failed, "its own site's address"},
		{"its server cannot write", answers(Answer{Address: "s:1", Trouble: Trouble{"cannot write", "check its disk"}}), Failed, "on the server, check its disk"},
	})
}

func TestSite(t *testing.T) {
	try(t, "site", []change{
		{"none", func(f *Facts) { f.Site = Site{Unknown: Trouble{"none is known", "log in"}} }, Skipped, "log in"},
		{"no answer", func(f *Facts) { f.Site = Site{Trouble: Trouble{Cause: "no answer"}} }, Failed, "no answer"},
		{"a server has stopped", func(f *Facts) { f.Site = Site{Trouble: Trouble{Cause: "refused"}, Stopped: true} }, Failed, "refused"},
		{"ostler up has ended", func(f *Facts) { f.Site = Site{Trouble: Trouble{Cause: "refused"}, Stopped: true, OfUp: true} }, Skipped, "not running"},
		{"its database fails", func(f *Facts) { f.Site.Concerns = []string{"database: full"} }, Failed, "database: full"},
		{"a standby apart", func(f *Facts) { f.Site.Apart = []string{"s:2"} }, Warning, "--shared"},
		{"no agents", func(f *Facts) { f.Site.Nodes = nil }, Warning, "--role agent"},
		{"one agent is silent", func(f *Facts) { f.Site.Nodes[1].Unreachable = true }, Warning, "1 of 2 agents do not answer: n2"},
		{"all are silent", func(f *Facts) { f.Site.Nodes = slices.Repeat([]Node{{Name: "n", Unreachable: true}}, 7) }, Failed, "n and 2 more"},
		{"no memory limits", func(f *Facts) { f.Site.Nodes[1].Unlimited = true }, Warning, "ostler node show n2"},
		{"work needs a person", func(f *Facts) { f.Site.Others = 2 }, Warning, "ostler status"},
	})
}
