package keeper

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/ostler-fleet/ostler/internal/agent/cgroup"
	"github.com/ostler-fleet/ostler/internal/agent/output"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// The variables that a keeper sets, and that a Launch cannot.
const (
	envKeeper         = "OSTLER_KEEPER"
	envRun            = "OSTLER_RUN"
	envTerminationLog = "OSTLER_TERMINATION_LOG"
)

// The shell's exit codes for a command that did not start.
const (
	exitCannotExecute = 126
	exitNotFound      = 127
)

// ownProgram is the keeper's binary, even once that has been replaced or removed on disk.
const ownProgram = "/proc/self/exe"

// A command is a Launch made ready for exec.
type command struct {
	argv, env []string
	dir       string
	programs  []string // the files that its name may mean, best first
}

// A startError is a fault in the command itself, where any other error is one
// in its surroundings.
type startError struct {
	code   int
	name   string
	reason string
}

func (e *startError) Error() string { return fmt.Sprintf("exec: %q: %s", e.name, e.reason) }

func newCommand(l fleet.Launch, scratch string, hostEnv, ownEnv []string) (command, error) {
	// An account such as nobody has no home, and many programs cannot do without one.
	if _, err := os.Stat(getenv(mergeEnv(hostEnv), "HOME")); err != nil {
		hostEnv = mergeEnv(hostEnv, []string{"HOME=" + scratch})
	}
	c := command{
		env: mergeEnv(hostEnv, []string{"TMPDIR=" + scratch, "OSTLER_SCRATCH=" + scratch}, l.Env, ownEnv),
		dir: scratch,
	}
	if l.Workdir != "" {
		c.dir = within(scratch, l.Workdir)
		if _, err := os.Stat(c.dir + "/."); err != nil {
			return c, workdirError(c.dir, errors.Unwrap(err))
		}
	}
	if l.Self {
		c.argv, c.programs = append([]string{"ostler"}, l.Command...), []string{ownProgram}
		return c, nil
	}
	return c.running(l.Command)
}

// running returns a command for other arguments, in the same surroundings.
func (c command) running(argv []string) (command, error) {
	c.argv, c.programs = argv, nil
	if len(c.argv) == 0 {
		return c, &startError{exitNotFound, "", "no command"}
	}
	name := c.argv[0]
	if strings.Contains(name, "/") {
		c.programs = []string{name}
		return c, nil
	}
	for _, dir := range filepath.SplitList(getenv(c.env, "PATH")) {
		program := cmp.Or(dir, ".") + "/" + name
		if info, err := os.Stat(within(c.dir, program)); err == nil && !info.IsDir() {
			c.programs = append(c.programs, program)
		}
	}
	if len(c.programs) == 0 {
		return c, &startError{exitNotFound, name, "executable file not found in $PATH"}
	}
	return c, nil
}

// start starts the command in a session of its own. Like a shell, it passes
// over a program that it may not execute for one later in the path.
func (c command) start(a *Account, group *cgroup.Group, pipes *output.Pipes) (pid int, err error) {
	for _, program := range c.programs {
		pid, err = group.ForkExec(program, c.argv, &syscall.ProcAttr{
			Dir:   c.dir,
			Env:   c.env,
			Files: []uintptr{uintptr(syscall.Stdin), uintptr(pipes.Stdout), uintptr(pipes.Stderr)}, // the keeper's own input is /dev/null
			Sys:   &syscall.SysProcAttr{Setsid: true, Credential: a.credential()},
		})
		if err == nil {
			return pid, nil
		} else if !errors.Is(err, syscall.EACCES) {
			return 0, c.explain(program, a, err)
		}
	}
	return 0, c.explain(c.programs[0], a, err)
}

// explain works out which step failed, since a fork returns only an errno.
func (c command) explain(program string, a *Account, err error) error {
	errno, bare := err.(syscall.Errno) //nolint:errorlint // a wrapped one comes from the cgroup, not the command
	if !bare || slices.Contains([]syscall.Errno{syscall.EAGAIN, syscall.ENOMEM, syscall.EMFILE, syscall.ENFILE}, errno) {
		return fmt.Errorf("cannot start a process: %w", err)
	}
	if err := a.Enter(c.dir); err != nil {
		return workdirError(c.dir, err)
	}
	e := &startError{exitCannotExecute, c.argv[0], errno.Error()}
	if errno == syscall.ENOENT || errno == syscall.ENOTDIR {
		e.code = exitNotFound
		if _, err := os.Stat(within(c.dir, program)); err == nil {
			e.reason += " (the file is there, but not the interpreter that it names)"
		}
	}
	return e
}

func workdirError(dir string, err error) error {
	return fmt.Errorf("cannot use the working folder %s: %w", dir, err)
}

// within returns what path means to a process that works in dir. It is not
// cleaned, since ".." after a link leads where only the kernel knows.
func within(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + path
}

// mergeEnv joins lists of NAME=value. Of two with one name, the later wins.
func mergeEnv(lists ...[]string) []string {
	var env []string
	place := make(map[string]int)
	for _, pair := range slices.Concat(lists...) {
		name, _, _ := strings.Cut(pair, "=")
		if i, ok := place[name]; ok {
			env[i] = pair
		} else {
			place[name], env = len(env), append(env, pair)
		}
	}
	return env
}

func getenv(env []string, name string) string {
	for _, pair := range env {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}
