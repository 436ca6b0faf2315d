package process

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ostler-fleet/ostler/internal/agent/cgroup"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

func limited(memory fleet.Bytes, script string) fleet.Launch {
	l := sh(script)
	l.Request.Memory = memory
	return l
}

func cgroupsOf(t *testing.T, keeper string) []string {
	parent, err := cgroup.Find("")
	if err != nil {
		t.Fatal(err)
	}
	dirs, _ := filepath.Glob(filepath.Join(parent.Dir, "*"+keeper+"*"))
	return dirs
}

func TestMemoryLimits(t *testing.T) {
	r := start(t)
	facts := r.lastReport().Facts
	need(t, facts.Cgroups != "", "needs cgroups: "+facts.NoCgroups)
	const hog = "dd if=/dev/zero of=/dev/null bs=128M count=1"
	for _, tt := range []struct {
		run    string
		launch fleet.Launch
		reason string
		code   int
	}{
		{"within", limited(256*fleet.MiB, "exec "+hog), "", 0},
		{"beyond", limited(32*fleet.MiB, "exec "+hog), fleet.ReasonOOMKilled, 137},
		{"child", limited(32*fleet.MiB, hog+"; exit 1"), fleet.ReasonOOMKilled, 137},
		{"killed", limited(32*fleet.MiB, "kill -KILL $$"), fleet.ReasonError, 137},
		{"tiny", limited(1, "exec "+hog), fleet.ReasonOOMKilled, 137},
	} {
		o := r.finish(tt.run, tt.launch)
		if c, _ := o.Evidence.Decisive(); c.Reason != tt.reason || c.ExitCode != tt.code || o.Internal != "" {
			t.Errorf("%s: %+v", tt.run, o)
		}
	}
	old := r.keeperID()
	if left := cgroupsOf(t, old); len(left) > 0 {
		t.Errorf("ended runs left %v", left)
	}

	r.launch("lost", limited(32*fleet.MiB, `echo $$ >$SHARED/main; exec sleep 600`))
	r.process("main")
	if live := cgroupsOf(t, old); len(live) != 1 {
		t.Errorf("a live run has %v", live)
	}
	r.keeperProcess().Signal(syscall.SIGKILL)
	r.until("a new keeper", func() bool { return r.keeperID() != old })
	if left := cgroupsOf(t, old); len(left) > 0 {
		t.Errorf("a dead keeper left %v", left)
	}
}

func TestFactsSayWhetherLimitsHold(t *testing.T) {
	r := start(t)
	report := r.lastReport()
	f := report.Facts
	if (f.Cgroups == "") == (f.NoCgroups == "") || f.Slots != 2 || f.Capacity.CPU < fleet.Core || f.Capacity.Memory < fleet.MiB || f.RunAs == "" || f.Confined || report.Boot == "" {
		t.Errorf("report = %+v", report)
	}
	if o := r.finish("a", limited(64*fleet.MiB, "true")); o.State() != fleet.Succeeded {
		t.Errorf("outcome = %+v", o)
	}
}

func TestRunAs(t *testing.T) {
	nobody, err := user.Lookup("nobody")
	need(t, os.Geteuid() == 0 && err == nil, "needs root, and the user nobody")
	for _, mode := range []os.FileMode{0o711, 0o700} {
		t.Run(fmt.Sprintf("under a folder of mode %o", mode), func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			if err := os.Chmod(filepath.Dir(r.shared), mode); err != nil {
				t.Fatal(err)
			}
			r.config.RunAs = "nobody"
			if f := r.open().Facts; f.RunAs != "nobody" || !f.Confined {
				t.Errorf("facts = %+v", f)
			}
			r.answer()

			l := sh(`echo $(id -u) $(id -G) $USER $HOME >/dev/stdout; touch $TMPDIR/mine || exit
				for d in "$DIR" "$DIR/keepers" "$DIR/keepers/$OSTLER_KEEPER" "$DIR/output" ..; do ! ls "$d" 2>/dev/null || exit; done
				printf why >$OSTLER_TERMINATION_LOG; exit 9`)
			l.Env = []string{"DIR=" + r.config.Dir}
			o := r.finish("a", l)
			if c, _ := o.Evidence.Decisive(); c.ExitCode != 9 || c.Message != "why" {
				t.Errorf("outcome = %+v", o)
			}
			home := nobody.HomeDir
			if _, err := os.Stat(home); err != nil {
				home = o.Scratch
			}
			if got, _ := r.printed("a"); got != fmt.Sprintln(nobody.Uid, nobody.Gid, "nobody", home) {
				t.Errorf("ran as %q", got)
			}
			if mode == 0o700 && strings.HasPrefix(o.Scratch, r.config.Dir) {
				t.Errorf("scratch = %s", o.Scratch)
			}
			if o := r.finish("b", fleet.Launch{Command: []string{"true"}, Workdir: r.site.keepers}); o.Internal != fleet.JobCreationFailed {
				t.Errorf("in a folder that is closed to it: %+v", o)
			}

			r.close()
			r.open()
			r.ack("a", fleet.Delete)
			r.ack("b", fleet.Delete)
			r.close()
			if _, err := os.Stat(filepath.Dir(o.Scratch)); mode == 0o700 && err == nil {
				t.Errorf("%s is left", filepath.Dir(o.Scratch))
			}
		})
	}
}

func TestWhoRunsMayBe(t *testing.T) {
	own, err := lookUpUser("")
	if err != nil {
		t.Fatal(err)
	}
	if _, unnamed := user.Lookup(own.name); unnamed == nil {
		if u, err := lookUpUser(own.name); err != nil || u.account != nil {
			t.Errorf("the agent's own user: %+v, %v", u, err)
		}
	}
	refused := []string{"no-such-user"}
	if os.Geteuid() != 0 {
		refused = append(refused, "root")
	}
	for _, name := range refused {
		var refusal *fleet.Refusal
		if _, err := Open(Config{Dir: t.TempDir(), RunAs: name}); !errors.As(err, &refusal) || refusal.Remedy == "" {
			t.Errorf("Open() as %s = %v", name, err)
		}
	}
}
