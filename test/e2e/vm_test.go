package e2e

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/test/rig"
	"github.com/ostler-fleet/ostler/test/virt"
)

const vmSettings = "vms: {accelerator: qemu, network: {bridge: br0, subnet: 10.0.0.0/24, gateway: 10.0.0.1}}\n"

// A cloud is a site with the hypervisors h1 and h2, and an image, base.
type cloud struct {
	*rig.Site
	t      *testing.T
	server *rig.Process
	agents map[string]*rig.Process
}

func newCloud(t *testing.T, s *rig.Site, uris [2]string, image ...string) *cloud {
	c := &cloud{Site: s.With(rig.PauseVariable + "=" + s.Path("pause")), t: t, agents: make(map[string]*rig.Process)}
	c.server = c.Server(vmSettings)
	for i, name := range []string{"h1", "h2"} {
		c.agents[name] = c.Agent(name, 1, "--libvirt", uris[i])
	}
	c.OK(append([]string{"image", "add", "base"}, image...)...)
	return c
}

func newFakeCloud(t *testing.T) (*cloud, map[string]*virt.Hypervisor) {
	t.Parallel()
	hosts := map[string]*virt.Hypervisor{"h1": virt.New(t), "h2": virt.New(t)}
	s := rig.New(t)
	return newCloud(t, s, [2]string{hosts["h1"].URI(), hosts["h2"].URI()}, s.Write("base.img", "any bytes")), hosts
}

func (c *cloud) vm(name string) api.VM {
	c.t.Helper()
	return rig.JSON[api.VM](c.Site, "vm", "show", name)
}

// do runs a vm command that must succeed, and returns the VM as it prints it.
func (c *cloud) do(line string) api.VM {
	c.t.Helper()
	return rig.JSON[api.VM](c.Site, append([]string{"vm"}, strings.Fields(line)...)...)
}

func (c *cloud) expect(line, state, power string) api.VM {
	c.t.Helper()
	v := c.do(line)
	if v.State != state || v.PowerState != power || v.TaskState != nil {
		c.t.Fatalf("after %s: %+v, want %s and %s\n%s", line, v, state, power, c.OK("events", "--vm", v.Name))
	}
	return v
}

// crash begins a command, kills the server or the agent that reaches a point, and starts that again. It returns how the command ends.
func (c *cloud) crash(victim, point, line string) rig.Result {
	c.t.Helper()
	words := strings.Fields(line)
	c.Write("pause", point)
	command := c.Start(append([]string{"vm"}, words...)...)
	rig.Eventually(c.t, "an agent is "+point, func() bool { _, err := os.Stat(c.Path("pause.reached")); return err == nil })
	steps := c.vm(words[1]).Operation.Steps
	if node := steps[len(steps)-1].Node; victim == "agent" {
		c.agents[node].Kill()
		_ = os.Remove(c.Path("pause.reached"))
		c.agents[node] = c.Agent(node, 1)
	} else {
		c.server.Kill()
		_ = os.Remove(c.Path("pause.reached"))
		c.server = c.Server("")
	}
	return command.Wait()
}

func TestVMsFromTheCommandLine(t *testing.T) {
	c, hosts := newFakeCloud(t)
	c.OK("apply", "-f", c.Write("flavor.yaml", "{kind: Flavor, name: small, cpu: 1, memory: 256Mi, disk: 1}"))
	c.OK("volume", "create", "data", "--size", "8Mi")
	r := c.Run("vm", "boot", "web", "--image", "base", "--flavor", "small", "--volume", "data", "--on", "h1")
	if r.Stdout != "VM web is active, on h1 at 10.0.0.2\n" || !strings.Contains(r.Stderr, "boot: start on h1\n") {
		t.Fatalf("%+v", r)
	}
	v := c.vm("web")
	if err := hosts["h1"].Write(v.UUID, "vdb", "kept"); err != nil || v.MemoryBytes != 256<<20 || v.DiskBytes != 1<<30 {
		t.Fatalf("%+v: %v", v, err)
	}

	// A command that waits sees its operation through kill -9.
	for _, crash := range [][2]string{{"server", "after migrate-perform"}, {"agent", "after migrate-finish"}} {
		if r := c.crash(crash[0], crash[1], "migrate web --live"); r.Status != 0 {
			t.Fatalf("%v: %+v", crash, r)
		}
	}
	if marker, _ := hosts["h1"].Read(v.UUID, "vdb"); marker != "kept" || len(c.Events("vm.recovered")) != 2 {
		t.Errorf("its volume has %q; %+v", marker, c.Events("vm.recovered"))
	}

	job := c.Submit("true")
	if waiting := c.Job(job).Waiting; waiting != "no node has an agent that takes jobs" {
		t.Errorf("a job on a site of hypervisors: %q", waiting)
	}
	c.Refused("running services or VMs", "lease", "take", "h1")
	c.Refused("VM web is active, and start is for one that is stopped or error", "vm", "start", "web")
	c.Refused("VM web has volume data", "volume", "delete", "data")
	c.Refused("needs at least 1Gi", "vm", "resize", "web", "--disk", "1Mi")

	other := c.With("OSTLER_URL="+c.Profile().URL, "OSTLER_TOKEN="+c.Token("user", "other"))
	c.do("snapshot web private")
	other.Refused("belongs to admin", "vm", "stop", "web")
	other.Refused("belongs to admin", "vm", "console-log", "web")
	other.Refused("belongs to admin", "image", "remove", "base")
	other.Refused("belongs to admin", "vm", "boot", "x", "--image", "base", "--volume", "data")
	other.Refused("no image named", "vm", "boot", "x", "--image", "private")
	sum := rig.JSON[[]api.Image](c.Site, "image", "list")[1].Checksum
	if status, reply := request(t, "POST", c.Profile().URL+"/api/v1/images", c.Token("user", "other"), `{"name": "x", "disk": "`+sum+`"}`); !strings.Contains(string(reply), "has not just sent") {
		t.Errorf("an image by another's checksum: %d %s", status, reply)
	}

	c.OK("node", "drain", "h1")
	c.OK("volume", "detach", "data")
	if got := c.OK("vm", "delete", "web"); got != "the VM is deleted" || len(hosts["h1"].Domains())+len(hosts["h2"].Domains()) > 0 {
		t.Errorf("delete: %s", got)
	}
}

func TestARestoreFindsVMsAsTheyAre(t *testing.T) {
	c, hosts := newFakeCloud(t)
	c.Agent("worker", 1)
	for _, name := range []string{"resized", "stopped", "deleted", "moved", "suspended", "midway"} {
		c.do("boot " + name + " --image base --memory 64Mi --on h1")
	}
	// The backup has a deletion under way, which later fails, and a job that later finishes.
	job := c.Submit("echo ran >> ran; until test -e go; do sleep 0.01; done")
	c.Write("pause", "before stop")
	deleting := c.Start("vm", "delete", "midway")
	rig.Eventually(t, "the deletion is under way", func() bool { _, err := os.Stat(c.Path("pause.reached")); return err == nil && len(c.Lines("ran")) == 1 })
	c.OK("backup", c.Path("backup"))
	hosts["h1"].Fail("Destroy", "it broke", 1)
	_ = os.Remove(c.Path("pause.reached"))
	if deleting.Wait().Status == 0 {
		t.Fatal("the deletion did not fail")
	}
	c.Write("go", "")
	c.Ended(job)
	c.OK("volume", "create", "late", "--size", "1Mi")
	for _, line := range []string{"resize resized --memory 128Mi --to h2", "stop stopped", "delete deleted", "migrate moved --live", "suspend suspended",
		"boot new --image base --memory 64Mi --volume late", "boot unwanted --image base --memory 64Mi"} {
		c.do(line)
	}
	guests := func() (all []string) {
		for name, h := range hosts {
			for _, d := range h.Domains() {
				all = append(all, strings.Join([]string{d.Name, name, string(d.Power), h.BootID(d.UUID)}, " "))
			}
		}
		slices.Sort(all)
		return all
	}
	before, address := guests(), c.vm("new").Address

	c.server.Kill()
	c.LoseDatabase()
	if err := os.Rename(c.Path("home"), c.Path("old")); err != nil {
		t.Fatal(err)
	}
	c.OK("restore", c.Path("backup"))
	c.Server("")
	want := []string{"deleted error NIL ", "midway active RUNNING h1", "moved active RUNNING h2", "resized active RUNNING h2", "stopped stopped SHUTDOWN h1", "suspended suspended SUSPENDED h1"}
	var got []string
	if !rig.Poll(func() bool {
		got = nil
		for _, v := range rig.JSON[[]api.VM](c.Site, "vm", "list") {
			got = append(got, strings.Join([]string{v.Name, v.State, v.PowerState, v.Node}, " "))
		}
		return slices.Equal(got, want)
	}) {
		t.Fatalf("the VMs are %q\n%s", got, c.OK("restore", "status"))
	}
	if c.vm("resized").MemoryBytes != 128<<20 || !rig.JSON[[]api.Image](c.Site, "image", "list")[0].Missing {
		t.Error("the resize was not found, or the image's file is not missed")
	}
	c.Refused("", "restore", "finish")

	choices := map[string]string{"deleted": "delete", "new": "adopt", "unwanted": "delete", "resized": "delete"}
	doubts := rig.JSON[api.Restore](c.Site, "restore", "status").Doubts
	if !slices.Equal(guests(), before) {
		t.Errorf("the guests were %q, and are %q", before, guests())
	}
	for _, d := range doubts {
		if d.Kind == "vm" {
			c.OK("restore", choices[d.Name], d.ID)
			delete(choices, d.Name)
		}
	}
	c.OK("restore", "abandon", "--all", "job")
	rig.Eventually(t, "the mode can end", func() bool { return c.Run("restore", "finish").Status == 0 })
	before = slices.DeleteFunc(before, func(guest string) bool { return strings.Contains(guest, "unwanted") })
	rig.Eventually(t, "only the unwanted guest is gone", func() bool { return slices.Equal(guests(), before) })
	if v := c.vm("new"); len(choices) > 0 || v.Address != address || len(v.Volumes) != 1 || len(c.Lines("ran")) != 1 {
		t.Errorf("not asked about: %v; the adopted VM: %+v; the job ran %d times", choices, v, len(c.Lines("ran")))
	}

	// With its image back, a VM can do all that it could.
	c.OK("image", "add", "again", c.Path("base.img"))
	c.expect("migrate new", "active", "RUNNING")
}

func TestARestoreTakesNoHalfMadeCopyForAVM(t *testing.T) {
	c, hosts := newFakeCloud(t)
	c.OK("volume", "create", "data", "--size", "1Mi")
	c.OK("volume", "create", "free", "--size", "1Mi")
	address := c.do("boot shelved --image base --memory 64Mi --volume data").Address
	c.do("shelve shelved")
	c.do("boot moving --image base --memory 64Mi --on h1")
	rescued := c.do("boot rescued --image base --memory 64Mi --on h1")
	c.OK("backup", c.Path("backup"))

	c.do("delete shelved")
	c.do("boot new --image base --memory 64Mi --volume data")
	c.do("rescue rescued")
	hosts["h1"].ShutDown(rescued.UUID)
	c.do("pause moving")
	c.Write("pause", "after migrate-prepare")
	c.do("migrate moving --live --detach")
	rig.Eventually(t, "the migration is under way", func() bool { _, err := os.Stat(c.Path("pause.reached")); return err == nil })
	c.server.Kill()
	c.LoseDatabase()
	if err := errors.Join(os.Remove(c.Path("pause.reached")), os.Rename(c.Path("home"), c.Path("old"))); err != nil {
		t.Fatal(err)
	}
	c.OK("restore", c.Path("backup"))
	if err := os.Rename(c.Path("old/images"), c.Path("home/images")); err != nil {
		t.Fatal(err)
	}
	c.Server("")
	rig.Eventually(t, "they are found", func() bool { return c.vm("moving").State == "paused" && c.vm("rescued").State == "rescued" })
	if v := c.vm("moving"); v.Node != "h1" {
		t.Errorf("it is taken to be on %s, which has none of its data", v.Node)
	}
	for _, d := range rig.JSON[api.Restore](c.Site, "restore", "status").Doubts {
		if d.Name == "new" {
			c.OK("restore", "adopt", d.ID)
		}
	}
	c.Refused("volume data", "vm", "unshelve", "shelved")
	c.OK("volume", "detach", "data")
	if v := c.do("unshelve shelved"); c.vm("new").Address != address || v.Address == address {
		t.Errorf("it has the address %s, and the newer VM %s", v.Address, c.vm("new").Address)
	}
	if volumes := rig.JSON[[]api.Volume](c.Site, "volume", "list"); volumes[0].Doubt != "" || volumes[1].Doubt == "" {
		t.Errorf("only the free volume may be old: %+v", volumes)
	}
}
