package rig

import (
	"bufio"
	"embed"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

//go:embed libvirt
var libvirtFiles embed.FS

func libvirtFile(name string) string {
	text, _ := libvirtFiles.ReadFile("libvirt/" + name) // it is embedded
	return string(text)
}

// RequireLibvirt skips a test of real libvirt, which is slow, unless it has been asked for.
func RequireLibvirt(t testing.TB) {
	t.Helper()
	if os.Getenv("OSTLER_TEST_LIBVIRT") == "" {
		t.Skip("tests of real libvirt run only when OSTLER_TEST_LIBVIRT is set")
	}
	Require(t, os.Geteuid() == 0, "root")
	for _, program := range []string{"libvirtd", "virsh", "qemu-system-x86_64", "qemu-img", "ip", "busybox", "cpio", "dpkg-deb"} {
		_, err := exec.LookPath(program)
		Require(t, err == nil, program+", which .ci/run installs")
	}
}

// A Libvirt is a real libvirt in namespaces of its own, with a bridge br0, no way out and no KVM.
// Its daemon, its guests and its namespaces end with the test, or with the test's process.
type Libvirt struct {
	t       testing.TB
	name    string
	dir     string
	site    string
	cmd     *exec.Cmd
	orders  io.WriteCloser
	answers *bufio.Reader
	printed buffer
}

// Libvirt starts a host, and waits until it answers. Its guests' files must be in the site's folder.
func (s *Site) Libvirt(name string) *Libvirt {
	t := s.t
	t.Helper()
	RequireLibvirt(t)
	dir, err := os.MkdirTemp("/tmp", "ostler-libvirt-") // short, for its sockets
	if err != nil {
		t.Fatal(err)
	}
	l := &Libvirt{t: t, name: name, dir: dir, site: s.Dir}
	t.Cleanup(func() {
		if l.PowerOff(); t.Failed() {
			t.Logf("libvirt %s:\n%s", name, l.printed.String())
		}
		if err := os.RemoveAll(dir); err != nil {
			t.Error(err)
		}
	})
	for _, passed := range []string{dir, s.Dir, filepath.Dir(s.Dir)} { // by QEMU's account
		if err := os.Chmod(passed, 0o711); err != nil {
			t.Fatal(err)
		}
	}
	l.PowerOn()
	return l
}

// URI is what an agent takes for --libvirt.
func (l *Libvirt) URI() string { return "qemu+unix:///system?socket=" + l.dir + "/sock/libvirt-sock" }

// PowerOn starts a host that is off. Its definitions and managed saves are as it left them.
func (l *Libvirt) PowerOn() {
	l.t.Helper()
	l.forgetOwners()
	cmd := exec.Command("bash", "-c", libvirtFile("host"), "host", l.dir, l.name)
	cmd.Stderr = &l.printed
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWNET | syscall.CLONE_NEWUTS | syscall.CLONE_NEWPID}
	orders, err := cmd.StdinPipe()
	if err != nil {
		l.t.Fatal(err)
	}
	answers, err := cmd.StdoutPipe()
	if err != nil {
		l.t.Fatal(err)
	}
	err = cmd.Start()
	Require(l.t, err == nil, fmt.Sprintf("namespaces of its own (%v)", err))
	l.cmd, l.orders, l.answers = cmd, orders, bufio.NewReader(answers)
	l.StartDaemon()
}

// forgetOwners removes libvirt's notes from the files of the guests that died with the host.
// After a real reboot it knows them for stale, by the time at which the kernel started.
func (l *Libvirt) forgetOwners() {
	definitions, _ := filepath.Glob(l.dir + "/etc/qemu/*.xml")
	for _, definition := range definitions {
		text, _ := os.ReadFile(definition)
		for _, path := range pathSyntax.FindAllStringSubmatch(string(text), -1) {
			if strings.HasPrefix(path[1], l.site+"/") || strings.HasPrefix(path[1], l.dir+"/") {
				for _, note := range []string{"dac", "ref_dac", "timestamp_dac"} {
					_ = syscall.Removexattr(path[1], "trusted.libvirt.security."+note) // most files have none
				}
			}
		}
	}
}

var pathSyntax = regexp.MustCompile(`['>](/[^'<]+)`)

// PowerOff kills the daemon and every guest, and waits until they have gone.
func (l *Libvirt) PowerOff() {
	if l.cmd != nil {
		_ = l.cmd.Process.Kill()
		_ = l.cmd.Wait()
		l.cmd = nil
	}
}

func (l *Libvirt) order(word string) {
	l.t.Helper()
	fmt.Fprintln(l.orders, word)
	if _, err := l.answers.ReadString('\n'); err != nil {
		l.t.Fatalf("the libvirt host %s has ended", l.name)
	}
}

// KillDaemon is kill -9 of libvirtd. Guests go on.
func (l *Libvirt) KillDaemon() { l.t.Helper(); l.order("kill") }

// StartDaemon starts libvirtd again, and waits until it answers.
func (l *Libvirt) StartDaemon() {
	l.t.Helper()
	l.order("start")
	// The first answer takes seconds, while libvirt probes QEMU.
	Eventually(l.t, "libvirt answers", func() bool { return exec.Command("virsh", "-c", l.URI(), "capabilities").Run() == nil })
}

// Virsh runs a command that must succeed, and returns what it printed, trimmed.
func (l *Libvirt) Virsh(args ...string) string {
	l.t.Helper()
	out, err := exec.Command("virsh", append([]string{"-q", "-c", l.URI()}, args...)...).CombinedOutput()
	if err != nil {
		l.t.Fatalf("virsh %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return strings.TrimSpace(string(out))
}

// Domains returns the names of all of the host's domains.
func (l *Libvirt) Domains() []string {
	l.t.Helper()
	return strings.Fields(l.Virsh("list", "--all", "--name"))
}

// Crash is kill -9 of the QEMU of the domain with a UUID.
func (l *Libvirt) Crash(uuid string) {
	l.t.Helper()
	space := func(pid int) string { target, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/pid", pid)); return target }
	for pid, args := range Processes("/var/lib/libvirt/qemu") {
		if space(pid) == space(l.cmd.Process.Pid) && strings.Contains(strings.Join(args, " "), "-uuid "+uuid) {
			_ = syscall.Kill(pid, syscall.SIGKILL)
			return
		}
	}
	l.t.Fatalf("%s is not running on %s", uuid, l.name)
}

// AddForeign starts a domain that someone else defined, with one core, 128 MiB, and a disk with nothing to boot. It returns its UUID.
func (l *Libvirt) AddForeign(name string) string {
	l.t.Helper()
	disk, definition := filepath.Join(l.dir, name+".img"), filepath.Join(l.dir, name+".xml")
	for path, text := range map[string]string{disk: string(make([]byte, 1<<20)), definition: fmt.Sprintf(`<domain type="qemu">
		<name>%s</name><memory unit="MiB">128</memory><os><type>hvm</type></os><features><acpi/></features>
		<devices><disk type="file"><driver type="raw"/><source file="%s"/><target dev="vda"/></disk></devices></domain>`, name, disk),
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			l.t.Fatal(err)
		}
	}
	l.Virsh("define", definition)
	l.Virsh("start", name)
	return l.Virsh("domuuid", name)
}

// TCPSockets returns the kernel's line for each TCP socket that the host has.
func (l *Libvirt) TCPSockets() (sockets []string) {
	for _, table := range []string{"tcp", "tcp6"} {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/%s", l.cmd.Process.Pid, table)) // a kernel may have no IPv6
		sockets = append(sockets, strings.Split(strings.TrimSpace(string(text)), "\n")[1:]...)
	}
	return sockets
}
