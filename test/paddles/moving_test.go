package paddles

import (
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/test/rig"
)

func (l *lab) expectResults(want string, args ...string) {
	l.t.Helper()
	applied := rig.JSON[[]api.Applied](l.Site, args...)
	for _, a := range applied {
		if a.Result != want {
			l.t.Errorf("%s: %s is %s, want %s", args, a.Name, a.Result, want)
		}
	}
	if len(applied) == 0 {
		l.t.Errorf("%s did nothing", args)
	}
}

func TestImportKeepsLocksAndReasons(t *testing.T) {
	onBoth(t, func(t *testing.T, args ...string) {
		l, listing := newLab(t, 0, "", args...), readFile(t, "testdata/list-all.json")
		file := l.Write("nodes.json", listing)
		l.expectResults("created", "node", "import", file, "--dry-run")
		l.expectResults("created", "node", "import", file)
		l.expectResults("unchanged", "node", "import", file)
		if leases, holds := l.Events("node.leased"), l.Events("node.down"); len(leases) != 2 || len(holds) != 2 {
			t.Errorf("the events are %+v and %+v", leases, holds)
		}
		served := l.admin.must(200, "GET /nodes/", "")
		if keys := differences(exchange{Status: 200, Response: []byte(listing)}, 200, served); keys != nil || !strings.Contains(served, "2026-03-01 09:30:00.250000") {
			t.Errorf("what is served differs in %s: %s", keys, served)
		}

		l.as("user", "teuthology").lock(200, "trial003.example.test", false, owner, archive(7))
		l.as("user", "alice").lock(200, "trial002.example.test", false, "alice@desk", "")
		l.admin.lock(200, "trial002.example.test", true, "root@desk", "")
		l.Refused("nodes.json:3: node trial002.example.test is already leased to root@desk", "node", "import", file)
		l.admin.expect(node{Name: "trial003.example.test", Description: "marked down in paddles"})
		l.Refused("bad.json:3: up has the wrong type", "node", "import", l.Write("bad.json", strings.Replace(listing, `"debugging", "up": true`, `"", "up": "no"`, 1)))
	})
}

func TestExportIsWhatApplyReads(t *testing.T) {
	t.Parallel()
	l := newLab(t, 1, "")
	l.Agent("real", 1)
	l.OK("apply", "-f", l.Write("full.yaml", `
kind: Node
name: '0123'
resource_class: 'no'
address: 127.0.0.9
runner: true
properties: {os_version: '22.10', note: 'a: "b" #c', empty: '', none: 'null', cpus: 4}
traits: [ssd]
capabilities: {boot_mode: [uefi, bios], secure: ['true']}
power: {address: '127.0.0.9:623', user: admin, password: hunter2, cipher_suite: 17}
`))
	exported := l.OK("node", "export")
	if strings.Contains(exported, "hunter2") || strings.Contains(exported, "memory_mb") {
		t.Errorf("it has a password, or what an agent reports:\n%s", exported)
	}
	l.expectResults("unchanged", "apply", "-f", l.Write("nodes.yaml", exported))
	l.expectResults("unchanged", "apply", "-f", l.Write("nodes.json", l.OK("node", "export", "-o", "json")))
	if !l.node("0123").Power.HasPassword {
		t.Error("the password was wiped")
	}
	other := newLab(t, 0, "")
	if other.OK("apply", "-f", l.Path("nodes.yaml")); other.OK("node", "export") != exported {
		t.Errorf("another site exports:\n%s\nwant:\n%s", other.OK("node", "export"), exported)
	}
}
