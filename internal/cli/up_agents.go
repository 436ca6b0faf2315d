package cli

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/server"
)

// agentStopTime is how long an agent has to stop before it is killed.
const agentStopTime = 10 * time.Second

// A localFleet is the agents that `ostler up` starts.
type localFleet struct {
	cancel context.CancelFunc
	exited sync.WaitGroup
}

// start returns once every agent has joined. An agent that stops after that is given to report.
func (f *localFleet) start(ctx context.Context, s *server.Server, c *client.Client, home string, opts upOptions, report func(error)) error {
	token, err := c.CreateToken(ctx, api.TokenRequest{Role: string(fleet.RoleAgent), Name: "up", TTL: "10m"})
	if err != nil {
		return err
	}
	common, err := localAgentArgs(s.URL(), opts.slots)
	if err != nil {
		return err
	}
	for _, resource := range opts.devices.declared() {
		common = append(common, "--resource", resource)
	}
	running, cancel := context.WithCancel(context.Background())
	f.cancel = cancel
	joining, stopJoining := context.WithCancelCause(ctx)
	defer stopJoining(nil)

	names := make([]string, opts.nodes)
	for i := range names {
		name := "node" + strconv.Itoa(i+1)
		dir := filepath.Join(home, "nodes", name)
		names[i] = name
		cmd, err := startAgent(running, append(common, "--name", name, "--dir", dir), dir+".log", token.Secret)
		if err != nil {
			return fmt.Errorf("start the agent of %s: %w", name, err)
		}
		f.exited.Go(func() {
			_ = cmd.Wait()
			stopped := fleet.Refuse(fleet.Unavailable, "the agent of %s has stopped: %s", name, cmd.ProcessState).Try("see why in %s.log", dir)
			if joining.Err() == nil {
				stopJoining(stopped)
			} else if running.Err() == nil {
				report(stopped)
			}
		})
	}
	if err := s.AwaitNodes(joining, names); err != nil {
		return err
	}
	_, err = c.RevokeToken(ctx, token.ID)
	return err
}

func localAgentArgs(serverURL string, slots int) ([]string, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	u, err := url.Parse(serverURL)
	if err != nil {
		return nil, err
	}
	args := []string{self, "agent", "--server", u.Host, "--slots", strconv.Itoa(slots)}
	if os.Geteuid() == 0 {
		root, err := user.LookupId("0")
		if err != nil {
			return nil, err
		}
		args = append(args, "--run-as", root.Username)
	}
	return args, nil
}

func startAgent(ctx context.Context, args []string, logPath, join string) (*exec.Cmd, error) {
	if err := os.MkdirAll(filepath.Dir(logPath), 0o700); err != nil {
		return nil, err
	}
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Env = append(withoutDatabase(os.Environ()), joinVariable+"="+join)
	cmd.Stdout, cmd.Stderr = log, log
	// In a group of its own, it outlasts Ctrl-C long enough to stop cancelled runs.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = agentStopTime
	return cmd, cmd.Start()
}

func (f *localFleet) stop() {
	if f.cancel != nil {
		f.cancel()
	}
	f.exited.Wait()
}
