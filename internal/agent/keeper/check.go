package keeper

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/ostler-fleet/ostler/internal/agent/proc"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// check makes one check of an instance. The error goes into an event, which any
// viewer may read, so it quotes nothing that the instance or the check printed.
func (k *keeper) check(ctx context.Context, r *run, c command, check *fleet.Check) error {
	if len(check.Command) > 0 {
		return k.runErrand(ctx, r, c, check.Command, check.Timeout)
	}
	ctx, cancel := context.WithTimeout(ctx, check.Timeout)
	defer cancel()
	port := strconv.Itoa(r.lodger.ports[check.Port])
	err := probe(ctx, r.lodger.Host, port, check.Path)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("port %s did not answer within %s", port, fleet.FormatDuration(check.Timeout))
	}
	return fmt.Errorf("port %s %w", port, err)
}

// probe connects to a port of this machine and, given a path, gets it.
func probe(ctx context.Context, host, port, path string) error {
	var dialer net.Dialer
	conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort("localhost", port))
	if err != nil { // it may listen only on the address that is published
		conn, err = dialer.DialContext(ctx, "tcp", net.JoinHostPort(host, port))
	}
	if err != nil {
		return errors.New("took no connection")
	}
	defer conn.Close()
	if path == "" {
		return nil
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+net.JoinHostPort(host, port)+path, nil)
	if err != nil {
		return errors.New("cannot be asked for that path")
	}
	// A transport follows no redirect, which could lead anywhere.
	transport := http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil }}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return errors.New("gave no HTTP answer")
	}
	response.Body.Close()
	if response.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("answered with status %d", response.StatusCode)
	}
	return nil
}

// runErrand runs a command with an instance's account, folder and environment.
// It is a run like any other to the keeper, so none of its processes outlives it.
func (k *keeper) runErrand(ctx context.Context, of *run, c command, argv []string, timeout time.Duration) (err error) {
	if c, err = c.running(argv); err != nil {
		return err
	}
	r := &run{launch: fleet.Launch{Timeout: timeout}, host: of.host, errand: true, warned: make(map[proc.Process]bool)}
	r.id = fmt.Sprintf("%s/%p", of.id, r)
	defer r.release()
	if err := r.openPipes(); err != nil {
		return err
	}
	k.locked(func() {
		if err = k.launch(r, c); err == nil {
			k.live[r.id] = r
		}
	})
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() {
		k.locked(func() {
			if r.phase < killing {
				k.enter(r, killing)
				k.reap()
			}
		})
	})()
	r.pipes.Copy(func(bool, []byte) {})

	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.live, r.id)
	switch exit := r.fate.container(); {
	case r.fate.timedOut || !r.fate.exited:
		return fmt.Errorf("its command took more than %s", fleet.FormatDuration(timeout))
	case exit.Failed():
		return fmt.Errorf("its command exited with code %d", exit.ExitCode)
	}
	return nil
}
