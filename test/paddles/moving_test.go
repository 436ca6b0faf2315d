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
		l.Refused("nodes.json:3: node trial002.example.test is already leased to root@desk", "node", "import", file, "--force")
		l.admin.expect(node{Name: "trial003.example.test", Description: "marked down in paddles"})
		l.Refused("bad.json:3: up has the wrong type", "node", "import", l.Write("bad.json", strings.Replace(listing, `"debugging", "up": true`, `"", "up": "no"`, 1)))
	})
}

func TestImportingAgainTakesOnlyTheNews(t *testing.T) {
	onBoth(t, func(t *testing.T, args ...string) {
		l, listing := newLab(t, 0, "", args...), readFile(t, "testdata/list-all.json")
		const n2, n3, n4 = "trial002.example.test", "trial003.example.test", "trial004.example.test"
		old := l.Write("old.json", listing)
		l.OK("node", "import", old)
		l.admin.lock(200, n3, false, owner, "")
		l.OK("node", "up", n3)
		l.OK("node", "up", n4)
		l.server.Stop()
		l.server = l.Server("", args...)
		l.admin.base = l.Profile().URL + "/paddles"
		if out := l.OK("node", "import", old); strings.Count(out, "skipped") != 2 {
			t.Errorf("want two nodes skipped:\n%s", out)
		}
		l.admin.expect(node{Name: n3, Up: true})
		l.admin.expect(node{Name: n4, Up: true})

		// A job's lock that was taken here is never given the words of an earlier job's.
		dispatcher := l.as("user", "teuthology")
		dispatcher.lock(200, n3, true, owner, archive(99))
		l.Refused("trial003.example.test is already leased", "node", "import", old, "--force")
		dispatcher.lock(200, n3, false, owner, archive(99))

		later := strings.Replace(listing, `"2026-03-01 09:30:00.250000", "locked_by": "alice@desk"`, `"2026-03-02 08:00:00.000000", "locked_by": "bob@desk"`, 1)
		l.OK("node", "import", l.Write("later.json", later), "--force")
		l.admin.expect(node{n2, "debugging", true, true, "bob@desk"})
		l.admin.expect(node{Name: n4, Description: "bad disk"})
		l.Refused("trial002.example.test is already leased to bob@desk", "node", "import", old)
		l.as("user", "alice").lock(403, n2, false, "bob@desk", "")
		l.as("user", "bob").lock(200, n2, false, "bob@desk", "")
	})
}

func TestAMachineIsOneNodeWithOrWithoutItsDomain(t *testing.T) {
	t.Parallel()
	l := newLab(t, 0, "paddles: {domain: example.test}")
	l.OK("node", "add", "trial002")
	l.OK("node", "import", l.Write("nodes.json", readFile(t, "testdata/list-all.json")))
	l.admin.must(200, "POST /nodes/", `{"name": "trial005.example.test"}`)
	if nodes := parse[[]node](t, l.admin.must(200, "GET /nodes/", "")); len(nodes) != 5 || l.node("trial002").Lease == nil || l.node("trial005").State != "up" {
		t.Errorf("the nodes are %+v", nodes)
	}
}

func TestListingsAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	l, listing := newLab(t, 0, ""), readFile(t, "testdata/list-all.json")
	l.Refused("belong to Markdown", "node", "import", l.Write("fenced.json", "```json\n"+listing+"```\n"))
	l.Refused("remove the comment", "node", "import", l.Write("remark.json", "// the lab\n"+strings.ReplaceAll(listing, "{", "{\n")))
	l.Refused("the file is empty", "node", "import", l.Write("empty.json", "\n"))
	l.expectResults("created", "node", "import", l.Write("comment.json", "# the lab\n"+listing))
	l.expectResults("unchanged", "node", "import", l.Write("plain.json", listing))
	l.expectResults("created", "node", "import", l.Write("lab.csv", "Name,Note\nn1,\"see\n{\"\"a\"\": 1}\"\n"))
}

func TestApplyKeepsWhatIsInstalled(t *testing.T) {
	t.Parallel()
	l := newLab(t, 0, "")
	file := l.Write("n1.yaml", "{kind: Node, name: n1, resource_class: trial}")
	l.OK("node", "add", "n1", "--property", "cpu_arch=aarch64", "--property", "os_type=debian")
	if l.OK("apply", "-f", file); len(l.node("n1").Properties) > 0 {
		t.Errorf("what an admin had said is kept: %v", l.node("n1").Properties)
	}
	l.admin.must(200, "PUT /nodes/n1/", `{"name": "n1", "arch": "x86_64", "os_type": "rocky", "os_version": "10", "ssh_pub_key": "ssh-ed25519 K"}`)
	l.expectResults("unchanged", "apply", "-f", file)
	l.admin.must(200, "POST /nodes/lock_many/", `{"count": 1, "machine_type": "trial", "arch": "x86_64", "os_type": "rocky", "locked_by": "a", "description": null}`)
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
