package leader

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

// callTimeout leaves time for a second try at a renewal, on a new connection.
const callTimeout = 2 * time.Second

// ErrLapsed reports that a lease could not be renewed in time.
var ErrLapsed = errors.New("its lease could not be renewed in time")

// An Elector is one server's part in choosing the leader. One goroutine calls Await and Keep, by turns.
type Elector struct {
	db       *store.DB // its own, so that no flood of readers delays a renewal
	self     store.Server
	log      *slog.Logger
	vigil    vigil
	attended time.Time
	roll     atomic.Pointer[Roll]
	looked   chan struct{}
}

// New returns an elector that has not looked at the lease yet.
func New(db *store.DB, self store.Server, log *slog.Logger) *Elector {
	e := &Elector{db: db, self: self, log: log, vigil: vigil{server: self.ID, holder: store.NewID()}, looked: make(chan struct{}, 1)}
	e.roll.Store(&Roll{})
	return e
}

// Roll returns the site's servers.
func (e *Elector) Roll() *Roll { return e.roll.Load() }

// Looked holds a value whenever there is a new roll.
func (e *Elector) Looked() <-chan struct{} { return e.looked }

// A Tenure is one holding of the lease.
type Tenure struct {
	Term  fleet.Stamp
	until atomic.Pointer[time.Time]
}

// Holds reports whether the lease can be trusted. A server that wakes from a freeze finds that it cannot, before any timer has fired.
func (t *Tenure) Holds() bool { return time.Now().Before(*t.until.Load()) }

func (t *Tenure) extend(asked time.Time) { t.until.Store(new(asked.Add(trusted))) }

// Await stands by until this server has the lease. It gives up only on a database that is too new for it.
func (e *Elector) Await(ctx context.Context) (*Tenure, error) {
	for {
		t, err := e.look(ctx)
		if refusal, refused := errors.AsType[*fleet.Refusal](err); t != nil || refused && refusal.Code != fleet.Unavailable {
			return t, err
		} else if ctx.Err() != nil {
			return nil, ctx.Err()
		} else if err != nil && !errors.Is(err, store.ErrDeposed) {
			e.vigil.blind()
			if last := e.Roll(); !last.Away {
				e.log.Error("the database does not answer, or takes no writes; work goes on, and the server keeps trying", "error", err)
				e.publish(&Roll{Servers: last.Servers, Addresses: last.Addresses, Away: true})
			}
		}
		select {
		case <-time.After(lookEvery):
		case <-ctx.Done():
		}
	}
}

func (e *Elector) look(ctx context.Context) (*Tenure, error) {
	ctx, cancel := context.WithTimeout(ctx, Life)
	defer cancel()
	var lease store.Lease
	servers, err := e.call(ctx, func(r store.Reader) (err error) {
		if lease, err = store.ReadLease(r); err == nil && (lease.Holder != e.vigil.lease.Holder || !e.Roll().Led || e.attended.IsZero()) {
			err = e.db.CheckFormat(r)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	now := time.Now()
	if e.vigil.see(lease, now); !e.vigil.mayClaim(now) {
		roll, last := newRoll(servers, e.vigil.leader(now)), e.Roll()
		if roll.Led && (!last.Led || last.Servers[0].ID != roll.Servers[0].ID) {
			e.log.Info("standing by", "leader", roll.Addresses[0])
		}
		e.publish(roll)
		return nil, nil
	}
	t := &Tenure{}
	if t.Term, err = e.db.Claim(ctx, lease, e.self.ID, e.vigil.holder, Life); err != nil {
		return nil, err
	}
	t.extend(now)
	e.vigil.hasLed = true
	e.vigil.blind()
	if !t.Holds() { // it waited long for the last leader's locks
		return nil, store.ErrDeposed
	}
	e.publish(newRoll(servers, e.self.ID))
	return t, nil
}

// call takes the roll, with this server on it, and reads what else is wanted from the same snapshot.
func (e *Elector) call(ctx context.Context, also func(store.Reader) error) (servers []store.Server, err error) {
	if time.Since(e.attended) >= attendEvery {
		if err := e.db.Attend(ctx, e.self, silentAfter, forgetAfter); err != nil {
			return nil, err
		}
		defer func() { e.attended = time.Now() }()
	}
	err = e.db.Read(ctx, func(r store.Reader) error {
		if err = also(r); err == nil {
			servers, err = store.Servers(r)
		}
		return err
	})
	return servers, err
}

func (e *Elector) publish(roll *Roll) {
	e.roll.Store(roll)
	select {
	case e.looked <- struct{}{}:
	default:
	}
}

// Keep renews the lease until ctx ends or it is lost, and returns why. The tenure has ended by then.
func (e *Elector) Keep(ctx context.Context, t *Tenure) error {
	defer func() {
		t.until.Store(new(time.Time))
		e.publish(&Roll{Servers: e.Roll().Servers, Addresses: e.Roll().Addresses})
	}()
	var last error
	for pause := lookEvery; ; {
		select {
		case <-time.After(min(pause, time.Until(*t.until.Load()))):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if !t.Holds() {
			return errors.Join(ErrLapsed, last)
		}
		began := time.Now()
		if last, pause = e.renew(ctx, t), lookEvery; errors.Is(last, store.ErrDeposed) {
			return last
		} else if last == nil {
			pause = renewEvery - time.Since(began)
		}
	}
}

func (e *Elector) renew(ctx context.Context, t *Tenure) error {
	asked := time.Now()
	ctx, cancel := context.WithTimeout(ctx, min(callTimeout, t.until.Load().Sub(asked)))
	defer cancel()
	if err := e.db.Renew(ctx, e.vigil.holder); err != nil {
		return err
	}
	t.extend(asked)
	if servers, err := e.call(ctx, func(store.Reader) error { return nil }); err == nil { // the next renewal looks again
		e.publish(newRoll(servers, e.self.ID))
	}
	return nil
}

// Resign lets a standby take over at once. If it fails, the lease runs out.
func (e *Elector) Resign() {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	_ = e.db.Resign(ctx, e.vigil.holder)
}
