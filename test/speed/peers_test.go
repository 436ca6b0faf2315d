package speed

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/test/rig"
)

// A peer is another scheduler, in a folder of its own.
type peer struct {
	b   *testing.B
	dir string
}

// newPeer skips unless .ci/speed has made the namespaces that keep a peer's ports and processes off the machine.
func newPeer(b *testing.B) peer {
	if os.Getenv("OSTLER_TEST_PEERS") == "" {
		b.Skip("its baseline needs .ci/speed")
	}
	p := peer{b, must(os.MkdirTemp("", "ostler-peer-"))}
	b.Cleanup(func() { _ = os.RemoveAll(p.dir) })
	if err := os.Chmod(p.dir, 0o755); err != nil {
		b.Fatal(err)
	}
	return p
}

func (p peer) write(name, text string) {
	if err := os.WriteFile(filepath.Join(p.dir, name), []byte(strings.ReplaceAll(text, "DIR", p.dir)), 0o600); err != nil {
		p.b.Fatal(err)
	}
}

func (p peer) command(args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = p.dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + p.dir, "SLURM_CONF=" + p.dir + "/slurm.conf"}
	return cmd
}

func (p peer) run(args ...string) {
	if out, err := p.command(args...).CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%s: %v\n%s", args[0], err, out)) // as must does, since this may be any goroutine
	}
}

// awaitWords waits until a command prints some words so many times.
func (p peer) awaitWords(words string, times int, args ...string) {
	rig.Eventually(p.b, args[0]+" says "+words, func() bool {
		out, _ := p.command(args...).Output()
		return strings.Count(string(out), words) == times
	})
}

func (p peer) daemon(args ...string) (pid int) {
	cmd, log := p.command(args...), new(bytes.Buffer)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = log, log, time.Second
	if err := cmd.Start(); err != nil {
		p.b.Fatal(err)
	}
	p.b.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGKILL)
		if _ = cmd.Wait(); p.b.Failed() {
			p.b.Logf("%s:\n%.2000s", args[0], log)
		}
	})
	return cmd.Process.Pid
}

func freePort() int {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

type slurm struct{ peer }

// startSlurm starts two nodes, with the scheduler's delays off, and with no accounting database or cgroups to slow it.
func startSlurm(b *testing.B, slots int) slurm {
	s := slurm{newPeer(b)}
	host, _, _ := strings.Cut(must(os.Hostname()), ".")
	s.write("key", rand.Text()+rand.Text())
	s.write("slurm.conf", fmt.Sprintf(`ClusterName=peer
SlurmctldHost=%s(127.0.0.1)
SlurmctldPort=%d
SlurmUser=root
AuthInfo=socket=DIR/munge
StateSaveLocation=DIR
SlurmdSpoolDir=DIR/spool-%%n
SlurmctldPidFile=DIR/controller.pid
SlurmdPidFile=DIR/%%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
JobCompType=jobcomp/filetxt
JobCompLoc=DIR/completed
MaxArraySize=5001
MailProg=/bin/true
NodeName=DEFAULT CPUs=%d
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=%d
NodeName=n2 NodeHostname=localhost NodeAddr=127.0.0.1 Port=%d
PartitionName=all Nodes=ALL Default=YES State=UP
`, host, freePort(), slots/2, freePort(), freePort()))
	s.daemon("munged", "--foreground", "--key-file="+s.dir+"/key", "--seed-file="+s.dir+"/seed", "--socket="+s.dir+"/munge", "--pid-file="+s.dir+"/munge.pid")
	s.awaitWords("MUNGE:", 1, "munge", "--no-input", "--socket="+s.dir+"/munge")
	s.daemon("slurmctld", "-D")
	s.daemon("slurmd", "-D", "-N", "n1")
	s.daemon("slurmd", "-D", "-N", "n2")
	s.awaitWords("idle\n", 2, "sinfo", "-hN", "-o%t")
	return s
}

func (s slurm) submit(flags ...string) {
	s.run(append([]string{"sbatch", "-o/dev/null", "--wrap", "/bin/true"}, flags...)...)
}

// await looks seldom, to take little of Slurm's processors.
func (s slurm) await(jobs int) {
	for deadline := time.Now().Add(10 * time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if log, _ := os.ReadFile(s.dir + "/completed"); bytes.Count(log, []byte("JobState=COMPLETED")) == jobs {
			return
		}
	}
	s.b.Fatal("Slurm did not complete its jobs")
}

// startNomad starts a server and a client that runs plain commands, and returns the client's process. Neither looks beyond the machine.
func startNomad(b *testing.B) (pid int) {
	n, api, rpc := newPeer(b), freePort(), freePort()
	const common = `data_dir = "DIR/%s"
bind_addr = "127.0.0.1"
disable_update_check = true
ports {
  http = %d
  rpc = %d
  serf = %d
}
advertise {
  http = "127.0.0.1"
  rpc = "127.0.0.1"
  serf = "127.0.0.1"
}
consul {
  auto_advertise = false
  server_auto_join = false
  client_auto_join = false
}
`
	n.write("server.hcl", fmt.Sprintf(common+`server {
  enabled = true
  bootstrap_expect = 1
}`, "server", api, rpc, freePort()))
	n.write("client.hcl", fmt.Sprintf(common+`client {
  enabled = true
  servers = ["127.0.0.1:%d"]
  network_interface = "lo"
  cpu_total_compute = 1000
  alloc_mounts_dir = "DIR/mounts"
  options = {
    "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
    "driver.allowlist" = "raw_exec"
  }
}
plugin "raw_exec" {
  config { enabled = true }
}`, "client", freePort(), freePort(), freePort(), rpc))
	n.run("chown", "-R", "nobody", n.dir) // as root it would make cgroups
	asNobody := []string{"setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", "nomad", "agent"}
	address := fmt.Sprintf("-address=http://127.0.0.1:%d", api)
	n.daemon(append(asNobody, "-config=server.hcl")...)
	n.awaitWords("true", 1, "nomad", "server", "members", address)
	pid = n.daemon(append(asNobody, "-config=client.hcl")...)
	n.awaitWords("ready", 1, "nomad", "node", "status", address)
	return pid
}
