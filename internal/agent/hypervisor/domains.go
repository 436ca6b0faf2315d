package hypervisor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// pressAgain is how often the power button is pressed, since a guest that is still booting misses it.
const pressAgain = 5 * time.Second

// domain returns the guest's domain. A guest that is known only by its folder has none.
func (w *work) domain(ctx context.Context) (Inspection, error) {
	if w.m.UUID == "" {
		return Inspection{Domain: fleet.Domain{Power: fleet.PowerNone}}, nil
	}
	return w.conn.Inspect(ctx, w.m.UUID)
}

// cannot says that a domain's state stands in the way of the call.
func (w *work) cannot(d Inspection) error {
	if d.Power == fleet.PowerNone {
		return fmt.Errorf("cannot %s %s: the node has no domain %s", w.call.Verb, w.m.Name, w.m.UUID)
	}
	return fmt.Errorf("cannot %s %s: its domain is %s", w.call.Verb, w.m.Name, d.Power)
}

func (w *work) fence(ctx context.Context) error {
	w.conn.endMigration(w.m.ID)
	if w.m.UUID == "" {
		return nil
	}
	return w.conn.EndJobs(ctx, w.m)
}

func (w *work) define(ctx context.Context) error {
	if w.m.Adopted {
		return w.conn.Label(ctx, w.m.Guest)
	}
	if w.m.UUID == "" || w.m.Root.File == "" {
		return fmt.Errorf("cannot define %s without a UUID and a root disk", w.m.Name)
	}
	return w.conn.Define(ctx, w.m)
}

func (w *work) undefine(ctx context.Context) error { return w.removeDomain(ctx, false) }

func (w *work) removeDomain(ctx context.Context, force bool) error {
	d, err := w.domain(ctx)
	switch {
	case err != nil:
		return err
	case d.Power.Active() && !force:
		return w.cannot(d)
	case d.Power.Active():
		w.conn.endMigration(w.m.ID)
		if err := w.destroy(ctx); err != nil {
			return err
		}
	}
	if d.Transient || d.Power == fleet.PowerNone {
		return nil
	}
	return w.conn.Undefine(ctx, w.m.UUID)
}

// destroy does not mind a guest that has just stopped by itself.
func (w *work) destroy(ctx context.Context) error {
	err := w.conn.Destroy(ctx, w.m.UUID)
	if err != nil {
		if d, unknown := w.domain(ctx); unknown == nil && !d.Power.Active() {
			return nil
		}
	}
	return err
}

func (w *work) start(ctx context.Context) error {
	d, err := w.domain(ctx)
	if err == nil && d.Power != fleet.PowerNone && !d.Power.Active() {
		err = w.conn.Start(ctx, w.m.UUID)
	}
	if err != nil {
		return err
	}
	return w.unpause(ctx) // a guest that was saved while paused comes back so
}

func (w *work) unpause(ctx context.Context) error {
	return w.reach(ctx, fleet.PowerRunning, w.conn.Resume)
}

func (w *work) pause(ctx context.Context) error { return w.reach(ctx, fleet.PowerPaused, w.conn.Pause) }

func (w *work) save(ctx context.Context) error {
	return w.reach(ctx, fleet.PowerSuspended, w.conn.Save)
}

// reach takes an active domain to a state, unless it is in it already.
func (w *work) reach(ctx context.Context, power fleet.PowerState, by func(context.Context, string) error) error {
	switch d, err := w.domain(ctx); {
	case err != nil || d.Power == power:
		return err
	case !d.Power.Active():
		return w.cannot(d)
	}
	return by(ctx, w.m.UUID)
}

func (w *work) stop(ctx context.Context) error {
	d, err := w.domain(ctx)
	switch {
	case err != nil:
		return err
	case d.Power == fleet.PowerSuspended:
		return w.conn.DiscardSave(ctx, w.m.UUID)
	case !d.Power.Active():
		return nil
	}
	for deadline := time.Now().Add(w.call.Grace); d.Power == fleet.PowerRunning && time.Now().Before(deadline); {
		refused := w.conn.Shutdown(ctx, w.m.UUID)
		if refused != nil {
			deadline = time.Now() // it has stopped, or cannot be asked to
		}
		stopped, err := w.conn.await(ctx, w.m.UUID, min(time.Until(deadline), pressAgain), func(d Inspection) bool { return !d.Power.Active() })
		if stopped || err != nil {
			return err
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return w.destroy(ctx)
}

// liveDrive returns the drive on which an active domain has one of the guest's files.
func (w *work) liveDrive(d Inspection, file string) (Drive, bool) {
	i := slices.IndexFunc(d.Drives, func(drive Drive) bool { return drive.Path == w.m.Path(file) })
	if i < 0 || !d.Power.Active() {
		return Drive{}, false
	}
	return d.Drives[i], true
}

func (w *work) attach(ctx context.Context) error {
	d, err := w.domain(ctx)
	if _, attached := w.liveDrive(d, w.call.Disk.File); err != nil || attached || !d.Power.Active() {
		return err
	}
	return w.conn.Attach(ctx, w.m, w.call.Disk)
}

func (w *work) detach(ctx context.Context) error {
	d, err := w.domain(ctx)
	drive, attached := w.liveDrive(d, w.call.Disk.File)
	if err != nil || !attached {
		return err
	}
	// An earlier request may take effect at any moment, so what counts is whether the disk goes.
	refused := w.conn.Detach(ctx, w.m.UUID, drive.Target)
	grace := w.call.Grace
	if refused != nil {
		grace = 0
	}
	gone, err := w.conn.await(ctx, w.m.UUID, grace, func(d Inspection) bool {
		_, attached := w.liveDrive(d, w.call.Disk.File)
		return !attached
	})
	switch {
	case gone || err != nil:
		return err
	case refused != nil:
		return refused
	}
	return fmt.Errorf("the guest has not let go of %s after %s; unmount it there, or stop the guest", drive.Target, fleet.FormatDuration(w.call.Grace))
}
