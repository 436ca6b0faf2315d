package cli

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

// A command that has nothing to put in order catches no signal, and so dies at the first.

const (
	// exitGrace is how long an interrupted command has to return, in case it is blocked where no context reaches.
	exitGrace = time.Second
	// echoWindow is how long further signals count as the first. timeout sends each twice, and a wrapper may pass on a terminal's.
	echoWindow = time.Second
)

// interruptible returns a context that ends at the first interrupt. The process
// then exits after exitGrace, unless the command has set tidiesUp. Such a
// command takes as long as it needs, until a later signal ends the process.
func (a *app) interruptible(parent context.Context) (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancel(parent)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	finished := make(chan struct{})
	tidiesUp := a.tidiesUp

	var watcher sync.WaitGroup
	watcher.Go(func() {
		select {
		case <-signals:
			cancel()
		case <-finished:
			return
		}
		if awaitForcedExit(signals, finished, tidiesUp) {
			os.Exit(int(exitInterrupted))
		}
	})
	return ctx, func() {
		close(finished)
		watcher.Wait()
		a.interrupted = ctx.Err() != nil
		// After an interrupt the signals stay caught, so that an echo does not cut short the command's last messages.
		if !a.interrupted {
			signal.Stop(signals)
		}
		cancel()
	}
}

// awaitForcedExit follows the first signal, and reports whether the process must exit before its command has finished.
func awaitForcedExit(signals <-chan os.Signal, finished <-chan struct{}, tidiesUp bool) bool {
	first := time.Now()
	var overdue <-chan time.Time
	if !tidiesUp {
		overdue = time.After(exitGrace)
	}
	for {
		select {
		case <-finished:
			return false
		case <-overdue:
			return true
		case <-signals:
			if time.Since(first) >= echoWindow {
				return true
			}
		}
	}
}

// withHangUp returns a context that also ends when the terminal goes, unless the process runs under nohup.
func withHangUp(ctx context.Context) (context.Context, context.CancelFunc) {
	if signal.Ignored(syscall.SIGHUP) {
		return context.WithCancel(ctx)
	}
	return signal.NotifyContext(ctx, syscall.SIGHUP)
}
