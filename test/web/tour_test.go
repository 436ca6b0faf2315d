package web

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/test/rig"
	"github.com/ostler-fleet/ostler/test/virt"
)

var pictures = flag.String("pictures", "", "a folder to save a picture of each page in")

const busyWork = `kind: Job
name: unit-tests
array: 160
command: [sh, -c, '[ $OSTLER_NODE = build4 ] && { echo "cannot open /scratch/$OSTLER_TASK: device not ready"; exit 1; }; sleep 0.03']
---
kind: Job
name: docs
array: 30
command: [sh, -c, '[ $OSTLER_NODE != build4 ] && sleep 0.03']
---
kind: Job
name: nightly
array: 18
command:
  - sh
  - -c
  - |
    case $((OSTLER_TASK % 6)) in
      0 | 1 | 2) echo "fetching toolchain"; echo "error: connection to cache$OSTLER_TASK:8080 refused"; exit 1 ;;
      3) no-such-compiler main.c ;;
      4) echo results | tee /dev/full ;;
    esac
`

const services = `kind: Service
name: cache
roles:
  - {name: primary, count: 1, command: [sleep, '600'], ports: [redis]}
  - {name: replica, count: 2, command: [sleep, '600'], ports: [redis], after: [primary]}
---
kind: Service
name: metrics
roles:
  - {name: exporter, count: 1, onFailure: stop-service, command: [sh, -c, 'echo "no such file: exporter.yaml"; exit 2']}
`

// populate gives a site something of everything, and returns the pages that it then has.
func populate(t *testing.T, s *rig.Site) map[string]string {
	for i := 1; i <= 6; i++ {
		s.Agent(fmt.Sprint("build", i), 2, "--gpus", "2")
		s.OK("node", "set", fmt.Sprint("build", i), "--resource-class", "build")
	}
	s.OK("apply", "-f", s.Write("jobs.yaml", busyWork))
	sheet := "name,class\n"
	for i := 1; i <= 18; i++ {
		sheet += fmt.Sprintf("rack%02d,lab\n", i)
	}
	s.OK("node", "import", s.Write("lab.csv", sheet))
	s.OK("node", "down", "rack07", "--reason", "waiting for a new fan")
	s.OK("lease", "take", "--resource-class", "lab", "--count", "3", "--description", "bisecting the network driver", "--ttl", "8h")
	nightly := s.Ended("nightly")
	s.Ended("docs")
	s.Ended("unit-tests")
	rig.Eventually(t, "build4 is down", func() bool {
		s.Run("run", "--name", "smoke", "--array", "12", "--", "sh", "-c", "[ $OSTLER_NODE != build4 ]")
		return s.Node("build4").State == "down"
	})

	s.OK("apply", "-f", s.Write("services.yaml", services))
	rig.Eventually(t, "a service fails", func() bool { return rig.JSON[api.Service](s, "service", "show", "metrics").State == api.ServiceFailed })
	s.OK("service", "wait", "cache")

	pausing, uri := s.With(rig.PauseVariable+"="+s.Path("pause")), virt.New(t).URI()
	host := pausing.Agent("host1", 1, "--libvirt", uri)
	s.OK("image", "add", "base", s.Write("base.img", "any bytes"))
	s.OK("vm", "boot", "staging", "--image", "base", "--cpu", "1", "--memory", "256Mi")
	s.Write("pause", "after stop")
	stop := s.Start("vm", "stop", "staging")
	rig.Eventually(t, "the agent is within the operation", func() bool { _, err := os.Stat(s.Path("pause.reached")); return err == nil })
	host.Kill()
	s.Agent("host1", 1)
	stop.Wait()
	s.OK("vm", "start", "staging")

	s.OK("apply", "-f", s.Write("queue.yaml", "{kind: Queue, name: ci, weight: 3, limits: {gpus: 4}}"))
	running := s.Submit("echo compiling; sleep 600", "--name", "release", "--queue", "ci", "--gpus", "1", "--on", "build1")
	t.Cleanup(func() {
		s.OK("job", "cancel", running)
		s.Ended(running)
		s.OK("service", "stop", "cache")
	})
	return map[string]string{
		"node": "/nodes/build4", "busy-node": "/nodes/build1", "leased-node": "/nodes/rack01", "job": "/jobs/" + nightly.ID, "running-job": "/jobs/" + running, "run": "/runs/" + nightly.Runs[0].ID,
		"service": "/services/cache", "failed-service": "/services/metrics", "vm": "/vms/staging",
	}
}

// TestEveryPage looks at each, empty and full, on a desk and on a phone.
func TestEveryPage(t *testing.T) {
	t.Parallel()
	needChromium(t)
	s := rig.New(t)
	s.Server("vms: {accelerator: qemu, network: {bridge: br0, subnet: 10.0.0.0/24, gateway: 10.0.0.1}}")
	b := newBrowser(t, s)
	tour := func(prefix string, pages map[string]string) {
		for name, path := range pages {
			b.visit(path)
			b.until(`![...document.querySelectorAll(".log[open] pre")].some(pre => !pre.firstChild)`)
			if title := eval[string](b, "document.title"); strings.HasPrefix(title, "Not Found") != (name == "error") || eval[bool](b, `!document.querySelector("[data-version], .narrow")`) {
				t.Errorf("%s is %s: %s", path, title, eval[string](b, "document.body.innerText"))
			}
			for _, screen := range []struct {
				name, scheme string
				width        int64
			}{{"desk", "light", 1280}, {"phone", "dark", 375}} {
				b.emulate(screen.width, screen.scheme)
				if width := eval[int64](b, "document.documentElement.scrollWidth"); width > screen.width {
					t.Errorf("%s is %d wide on a %s", path, width, screen.name)
				}
				if *pictures != "" {
					b.photograph(filepath.Join(*pictures, prefix+name+"-"+screen.name+".png"))
				}
			}
		}
	}
	tour("", map[string]string{"sign-in": "/"})
	b.visit(s.OK("web"))
	lists := map[string]string{
		"fleet": "/", "faults": "/faults", "queues": "/queues", "jobs": "/jobs", "unlabelled": "/unlabelled", "trial": "/trial", "leases": "/leases", "services": "/services", "vms": "/vms", "events": "/events",
	}
	tour("empty-", lists)
	tour("", map[string]string{"error": "/nodes/nowhere"})
	tour("", populate(t, s))
	lists["fleet"] = "/?span=1h"
	tour("", lists)

	b.visit("/faults")
	const cell = `document.querySelectorAll("tbody tr")[[...document.querySelectorAll("tbody th a")].findIndex(a => a.innerText === %q)].cells[%d].innerText.startsWith(%q)`
	b.until(fmt.Sprintf(cell, "unit-tests", 4, "100%") + " && " + fmt.Sprintf(cell, "unit-tests", 1, "0%"))
	b.visit("/vms")
	b.sees("#recoveries", "staging")
}
