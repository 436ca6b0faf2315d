package cli

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ostler-fleet/ostler/test/rig"
)

// A terminal is a command on a pseudo-terminal.
type terminal struct {
	t      *testing.T
	cmd    *exec.Cmd
	master *os.File
	closed chan struct{}

	mu      sync.Mutex
	written []byte
}

func onTerminal(t *testing.T, cmd *exec.Cmd, columns, rows uint16) *terminal {
	t.Helper()
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	rig.Require(t, err == nil, "pseudo-terminals")
	term := &terminal{t: t, cmd: cmd, master: master, closed: make(chan struct{})}
	term.check(unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
	term.check(err)
	slave, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	term.check(err)
	defer slave.Close()
	term.resize(columns, rows)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = slave, slave, slave, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	term.check(cmd.Start())
	go term.read()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		term.wait()
		master.Close()
	})
	return term
}

func (term *terminal) check(err error) {
	term.t.Helper()
	if err != nil {
		term.t.Fatal(err)
	}
}

func (term *terminal) read() {
	defer close(term.closed)
	for buffer := make([]byte, 4096); ; {
		n, err := term.master.Read(buffer)
		if err != nil {
			return
		}
		term.mu.Lock()
		term.written = append(term.written, buffer[:n]...)
		term.mu.Unlock()
	}
}

func (term *terminal) resize(columns, rows uint16) {
	term.check(unix.IoctlSetWinsize(int(term.master.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Col: columns, Row: rows}))
}

func (term *terminal) output() string {
	term.mu.Lock()
	defer term.mu.Unlock()
	return strings.ReplaceAll(string(term.written), "\r\n", "\n")
}

// wait returns all that the command wrote, once it has ended.
func (term *terminal) wait() string {
	<-term.closed
	_ = term.cmd.Wait()
	return term.output()
}

var escapes = regexp.MustCompile("\x1b\\[[0-9]*[mKJ]")

// await returns the lines of the latest frame, once that matches.
func (term *terminal) await(pattern string) []string {
	term.t.Helper()
	var frame string
	if !rig.Poll(func() bool {
		frames := strings.Split(term.output(), "\x1b[H")
		frame = escapes.ReplaceAllString(frames[len(frames)-1], "")
		return regexp.MustCompile("(?s)" + pattern).MatchString(frame)
	}) {
		term.t.Fatalf("gave up waiting for %q in:\n%s", pattern, frame)
	}
	return strings.Split(frame, "\n")
}

func colourSite(t *testing.T) *rig.Site { return rig.New(t).With("TERM=xterm", "NO_COLOR=") }

func TestColourOnlyOnATerminal(t *testing.T) {
	t.Parallel()
	s := colourSite(t)
	s.Server("")
	s.OK("node", "add", "failed")
	s.OK("node", "add", "n2")
	s.OK("node", "down", "n2", "--reason", "\x1b[2Jfan")

	for _, tt := range []struct{ command, coloured string }{
		{"node list", "\x1b[31mdown\x1b[0m"},
		{"node show failed", "\x1b[32mup\x1b[0m"},
		{"node show nowhere", "\x1b[31merror:\x1b[0m"},
		{"node lst", "\x1b[36mhint:\x1b[0m"},
		{"events", "\x1b[31mnode.down\x1b[0m"},
		{"status", "\x1b[31m1 down\x1b[0m"},
	} {
		args := strings.Fields(tt.command)
		r := s.Run(args...)
		piped, shown := r.Stdout+r.Stderr, onTerminal(t, s.Command(args...), 200, 50).wait()
		if strings.Contains(piped, "\x1b") {
			t.Errorf("%s wrote an escape to a pipe: %q", tt.command, piped)
		}
		if !strings.Contains(shown, tt.coloured) || strings.Contains(shown, "\x1b[31mfailed") || escapes.ReplaceAllString(shown, "") != piped {
			t.Errorf("%s showed %q, want %q with %q", tt.command, shown, piped, tt.coloured)
		}
	}
	for what, cmd := range map[string]*exec.Cmd{
		"NO_COLOR":  s.With("NO_COLOR=1").Command("node", "list"),
		"TERM=dumb": s.With("TERM=dumb").Command("node", "list"),
		"JSON":      s.Command("node", "list", "-o", "json"),
	} {
		if shown := onTerminal(t, cmd, 200, 50).wait(); strings.Contains(shown, "\x1b") || !strings.Contains(shown, "down") {
			t.Errorf("with %s it showed %q", what, shown)
		}
	}
}

func TestWatchRedrawsInPlace(t *testing.T) {
	t.Parallel()
	s := colourSite(t)
	server := s.Server("")
	for i := range 8 {
		s.OK("node", "add", fmt.Sprint("n", i))
	}
	term := onTerminal(t, s.Command("node", "list", "-w"), 40, 8)
	term.await(`n0 +up.*\(3 more lines\)\nWatching`)

	s.OK("node", "down", "n0", "--reason", "its fan is failing")
	lines := term.await(`n0 +down.*Watching`)
	for _, l := range lines {
		if len(l) > 40 || len(lines) > 8 {
			t.Fatalf("this does not fit:\n%s", strings.Join(lines, "\n"))
		}
	}
	term.resize(120, 30)
	term.await(`its fan is failing.*n7 +up.*Watching`)

	server.Kill()
	term.await(`n7 +up.*and waiting: no answer`)
	_, err := term.master.WriteString("\x03")
	term.check(err)
	if term.wait(); term.cmd.ProcessState.ExitCode() != 130 {
		t.Errorf("Ctrl-C ended it with %s", term.cmd.ProcessState)
	}
}
