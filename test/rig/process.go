package rig

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// A Process is an ostler command that has been started.
type Process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr buffer
	exited         chan struct{}
}

// Start starts a command, which is stopped when the test ends.
func (s *Site) Start(args ...string) *Process {
	s.t.Helper()
	logAs := ""
	if lasting := args[0] == "server" || args[0] == "agent" || args[0] == "up"; lasting {
		logAs = "ostler " + strings.Join(args, " ")
	}
	return Launch(s.t, s.Command(args...), logAs)
}

// Launch starts any program, which is stopped when the test ends. If logAs names it, a test that fails shows its log.
func Launch(t testing.TB, cmd *exec.Cmd, logAs string) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() { _ = p.cmd.Wait(); close(p.exited) }()
	t.Cleanup(func() {
		p.Stop()
		if logAs != "" && t.Failed() {
			t.Logf("%.90s:\n%s", logAs, p.Stderr())
		}
	})
	return p
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stdout returns what the process has printed so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns its progress and errors so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Ready waits for the process to print that it is.
func (p *Process) Ready() *Process {
	p.t.Helper()
	Eventually(p.t, "it is ready", func() bool { return p.Exited() || strings.HasPrefix(p.Stdout(), "ready") })
	if !strings.HasPrefix(p.Stdout(), "ready") {
		p.t.Fatalf("%s ended before it was ready:\n%s", p.cmd, p.Stderr())
	}
	return p
}

// Signal sends a signal, unless the process has ended. One that leads a group is signalled with it, as by a terminal.
func (p *Process) Signal(sig os.Signal) {
	if attr := p.cmd.SysProcAttr; attr != nil && attr.Setpgid && !p.Exited() {
		_ = syscall.Kill(-p.cmd.Process.Pid, sig.(syscall.Signal))
		return
	}
	_ = p.cmd.Process.Signal(sig)
}

// Kill is kill -9.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

// Stop asks the process to stop, and waits until it has.
func (p *Process) Stop() Result {
	p.t.Helper()
	p.Signal(syscall.SIGCONT)
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Wait waits for the process to end.
func (p *Process) Wait() Result {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.Kill()
		p.t.Fatalf("gave up waiting for %s:\n%s", p.cmd, p.Stderr())
	}
	return Result{p.Stdout(), p.Stderr(), p.cmd.ProcessState.ExitCode()}
}

type buffer struct {
	mu sync.Mutex
	b  bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.b.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.b.String()
}
