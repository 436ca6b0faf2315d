package server

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/disk"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/server/auth"
	"github.com/ostler-fleet/ostler/internal/server/leader"
	"github.com/ostler-fleet/ostler/internal/store"
)

// attachedFile has a hash of the URL of the last PostgreSQL database that answered this home.
const attachedFile = "attached"

// attach opens the elector's database. One that has answered before is waited for, since
// after a loss of power it may come up second. Any other may be mistyped, and is refused at once.
func (s *Server) attach(ctx context.Context) error {
	record, hash := filepath.Join(s.opts.Home, attachedFile), auth.Hash(s.location())
	last, _ := os.ReadFile(record)
	for told := false; ; told = true {
		db, err := store.Attach(ctx, s.location())
		if err == nil {
			s.shared, s.closers = db, append(s.closers, db)
			_ = disk.WriteFile(record, []byte(hash), 0o600) // a full disk must not keep it from standing by
			return nil
		} else if refusal, refused := errors.AsType[*fleet.Refusal](err); string(last) != hash || refused && refusal.Code != fleet.Unavailable {
			return err
		} else if !told {
			s.opts.Log.Error("waiting for the database", "error", err)
		}
		if err := pause(ctx, time.Second); err != nil {
			return err
		}
	}
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// contend stands by and leads, by turns, until ctx ends.
func (s *Server) contend(ctx context.Context) error {
	for ctx.Err() == nil {
		tenure, err := s.elector.Await(ctx)
		if errors.Is(err, context.Canceled) {
			break
		} else if err != nil {
			return err
		}
		lost, err := s.hold(ctx, tenure)
		if !lost {
			s.elector.Resign()
		}
		if errors.Is(ctx.Err(), context.Canceled) {
			break
		} else if errors.Is(err, errOtherSite) {
			return err
		}
		if s.opts.Log.Error("this server no longer leads", "cause", err); !lost {
			_ = pause(ctx, time.Second) // so that a standby gets the lease, if the trouble is this server's
		}
	}
	return nil
}

// hold leads for as long as the lease is kept. lost is false if the term ended first.
func (s *Server) hold(ctx context.Context, tenure *leader.Tenure) (lost bool, err error) {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	kept := make(chan error, 1)
	go func() { err := s.elector.Keep(ctx, tenure); end(err); kept <- err }()
	slow := time.AfterFunc(leader.Life, func() { s.opts.Log.Warn("this server has the lease, and is still migrating or loading the site") })
	t, err := s.lead(ctx, tenure)
	slow.Stop()
	if err == nil {
		s.opts.Log.Info("leading", "term", tenure.Term.Term)
		s.term.Store(t)
		err = s.serveOut(t)
		s.term.Store(nil)
	}
	end(err)
	err = <-kept
	return errors.Is(err, leader.ErrLapsed) || errors.Is(err, store.ErrDeposed), err
}

// warnIfApart says so if a takeover would leave some of the site behind.
func (s *Server) warnIfApart() {
	roll := s.roll()
	if !roll.Led || roll.Servers[0].ID == s.self.ID {
		return
	}
	first := roll.Servers[0]
	if first.Folder == "" || first.Folder != s.self.Folder {
		s.opts.Log.Warn("this server and the leader have no shared folder, so if it takes over it will lack archives, images, jobs' files and the secret key; give both --shared")
	}
	if first.Host != s.self.Host && (isLocal(first.Addresses[0]) || isLocal(s.self.Addresses[0])) {
		s.opts.Log.Warn("a server is known only by a loopback address, which other machines cannot reach; give each --listen and --advertise")
	}
}

// followRoll tells agents and the local command line of the site's servers, and gives new standbys their tokens.
func (s *Server) followRoll(ctx context.Context) {
	for {
		select {
		case <-s.elector.Looked():
		case <-ctx.Done():
			return
		}
		roll := s.roll()
		s.amendProfile(slices.Sorted(slices.Values(roll.Addresses)))
		t := s.leading()
		if t == nil {
			continue
		}
		t.links.Announce(roll.Addresses)
		for _, other := range roll.Servers {
			if other.TokenHash != "" {
				_ = t.writer.Do(ctx, func(tx *control.Tx) error { return admit(tx, other) }) // it is asked for until it is given
			}
		}
	}
}

func admit(tx *control.Tx, standby store.Server) error {
	if _, made, err := store.TokenByHash(tx.SQL, standby.TokenHash); err != nil || !tx.SQL.GrantedToken(standby) || made {
		return err
	}
	tx.Emit(fleet.Event{Kind: "server.joined", Message: "a standby joined, on " + standby.Addresses[0]})
	_, err := auth.AddToken(tx, firstUser, 0, standby.TokenHash, "")
	return err
}

// settle returns once this server leads or has found who does, with an admin's token.
func (s *Server) settle(ctx context.Context, token string) (*auth.Authority, string, error) {
	for fresh := auth.NewSecret(); ; {
		if t := s.leading(); t != nil {
			if token, err := t.adminToken(token); err == nil {
				return t.authority, token, nil
			}
		} else if roll := s.roll(); roll.Led && roll.Servers[0].ID != s.self.ID {
			authority, err := s.askLeader(ctx, token, fresh)
			if _, refused := errors.AsType[*fleet.Refusal](err); refused {
				token = fresh
			} else if authority != nil {
				return authority, token, nil
			}
		}
		if err := pause(ctx, 20*time.Millisecond); err != nil {
			return nil, "", err
		}
	}
}

// askLeader returns the site's CA if there is one, and the token works. If that does not, it asks for a fresh one.
func (s *Server) askLeader(ctx context.Context, token, fresh string) (authority *auth.Authority, err error) {
	ctx, cancel := context.WithTimeout(ctx, leader.Life)
	defer cancel()
	err = s.shared.Read(ctx, func(r store.Reader) error {
		if _, err = auth.Authenticate(r, token, time.Now()); err == nil {
			authority, err = auth.ReadAuthority(r)
		}
		return err
	})
	if _, refused := errors.AsType[*fleet.Refusal](err); refused {
		err = errors.Join(err, s.shared.AskForToken(ctx, s.self.ID, auth.Hash(fresh)))
	}
	return authority, err
}
