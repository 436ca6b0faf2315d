package release

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/test/rig"
)

// TestRealSystemd plays testdata/scenario in a Debian guest with no network, under each layout of cgroups.
func TestRealSystemd(t *testing.T) {
	requireAsked(t, "OSTLER_TEST_SYSTEMD")
	rig.Require(t, os.Geteuid() == 0, "root")
	requirePrograms(t, "qemu-system-x86_64", "debootstrap", "cpio", "dpkg-deb")
	cache, _ := os.UserCacheDir() // without one there is no kernel either
	cache = filepath.Join(cache, "ostler-ci")
	_, err := os.Stat(filepath.Join(cache, "guest-kernel.deb"))
	rig.Require(t, err == nil, "Debian's cloud kernel in "+cache+", which .ci/run fetches")
	_, deb := build(t, "amd64")
	guest := t.TempDir()
	place{t, "testdata", nil}.run("./make-guest", cache, deb, guest)

	for name, unified := range map[string]string{"v2": "1", "v1": "0"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), 12*time.Minute)
			defer cancel()
			console, err := exec.CommandContext(ctx, "qemu-system-x86_64", "-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot", "-m", "2G",
				"-kernel", filepath.Join(guest, "vmlinuz"), "-initrd", filepath.Join(guest, "initrd"), "-append",
				"console=ttyS0 quiet systemd.show_status=no panic=-1 no_timer_check rdinit=/lib/systemd/systemd systemd.unit=scenario.service systemd.unified_cgroup_hierarchy="+unified).CombinedOutput()
			t.Logf("the console:\n%s", console)
			if err != nil || !strings.Contains(string(console), "PASSED on "+name) {
				t.Errorf("the scenario did not pass: %v", err)
			}
		})
	}
}
