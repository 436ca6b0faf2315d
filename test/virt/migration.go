package virt

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/ostler-fleet/ostler/internal/agent/hypervisor"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A migration is a hypervisor.Migration. Each step's cookie is its name, so a baton that is dropped is noticed.
type migration struct {
	conn    *conn
	m       hypervisor.Machine
	paused  bool
	tunnel  hypervisor.Tunnel
	arrived chan error
}

// A cargo is what travels through the tunnel.
type cargo struct {
	Boot  string
	Disks map[string]disk // by target
}

const stream = "memory"

func (d *driver) Migrate(_ context.Context, m hypervisor.Machine, paused bool, tunnel hypervisor.Tunnel) (hypervisor.Migration, error) {
	if err := d.do("Migrate", func(*state) error { return nil }); err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ctx.Err() != nil {
		return nil, errLost
	}
	c, err := d.dir.open(d.ctx)
	if err != nil {
		return nil, err
	}
	d.migrations = append(d.migrations, c)
	return &migration{conn: c, m: m, paused: paused, tunnel: tunnel, arrived: make(chan error, 1)}, nil
}

func (g *migration) Close() { g.conn.Close() }

// step carries out a primitive on a domain that is still in this migration.
func (g *migration) step(primitive string, fn func(*domain) error) error {
	return g.conn.do(primitive, func(s *state) error {
		d, err := s.active(g.m.UUID)
		if err != nil {
			return err
		}
		if d.Job == nil || d.Job.Pipe != g.conn.name {
			return errors.New("requested operation is not valid: domain is not being migrated")
		}
		return fn(d)
	})
}

func checkCookie(baton fleet.Baton, from string) error {
	if string(baton.Cookie) != from {
		return fmt.Errorf("the migration's cookie is %q, and not that of %s", baton.Cookie, from)
	}
	return nil
}

func (g *migration) Begin(context.Context) (baton fleet.Baton, err error) {
	err = g.conn.do("Begin", func(s *state) error {
		d, err := s.active(g.m.UUID)
		if err != nil {
			return err
		}
		if d.Job != nil {
			return errBusy
		}
		d.Job = &job{Pipe: g.conn.name, Daemon: s.Daemon}
		text, err := json.Marshal(d.Live.definition)
		baton = fleet.Baton{Cookie: []byte("Begin"), XML: string(text)}
		return err
	})
	return baton, err
}

func (g *migration) Prepare(_ context.Context, baton fleet.Baton) (fleet.Baton, error) {
	var def definition
	if err := errors.Join(checkCookie(baton, "Begin"), json.Unmarshal([]byte(baton.XML), &def)); err != nil {
		return fleet.Baton{}, err
	}
	def.Guest, def.Console = &g.m.Guest, g.m.Path(hypervisor.ConsoleFile)
	for i, drive := range def.Drives {
		def.Drives[i].Path = g.m.Path(filepath.Base(drive.Path))
	}
	for i, path := range def.Needs {
		def.Needs[i] = g.m.Path(filepath.Base(path))
	}
	return fleet.Baton{Cookie: []byte("Prepare")}, g.conn.do("Prepare", func(s *state) error {
		if s.Domains[g.m.UUID] == nil {
			s.Domains[g.m.UUID] = new(domain)
		}
		d := s.Domains[g.m.UUID]
		if d.Live != nil {
			return fmt.Errorf("requested operation is not valid: domain '%s' is already active", def.Name)
		}
		if err := def.open(""); err != nil {
			return err
		}
		d.Live, d.Job = &memory{definition: def, Paused: true}, &job{Pipe: g.conn.name, Daemon: s.Daemon, Incoming: true}
		g.conn.tasks.Go(func() { g.arrived <- g.through(g.conn.ctx, g.receive) })
		return nil
	})
}

// through calls fn with a stream to the other end.
func (g *migration) through(ctx context.Context, fn func(io.ReadWriter) error) error {
	s, err := g.tunnel(ctx, stream)
	if err != nil {
		return err
	}
	defer s.Close()
	return fn(s)
}

// receive answers the cargo with why it could not be taken, or with nothing.
func (g *migration) receive(s io.ReadWriter) error {
	var c cargo
	if err := json.NewDecoder(s).Decode(&c); err != nil {
		return err
	}
	err := g.step("", func(d *domain) error {
		for _, drive := range d.Live.Drives {
			sent := c.Disks[drive.Target]
			if have, err := readDisk(drive.Path); err != nil || have.Size != sent.Size || have.Backing != sent.Backing {
				return errors.Join(err, fmt.Errorf("operation failed: migration of disk %s failed: source and target image have different sizes or images", drive.Target))
			}
			if err := writeDisk(drive.Path, sent); err != nil {
				return err
			}
		}
		d.Live.Boot = c.Boot
		return nil
	})
	refusal := ""
	if err != nil {
		refusal = err.Error()
	}
	text, _ := json.Marshal(struct{ Refusal string }{refusal}) // strings always marshal
	_, _ = s.Write(text)                                       // the source fails without it
	return err
}

func (g *migration) Perform(ctx context.Context, baton fleet.Baton) (fleet.Baton, error) {
	c := cargo{Disks: make(map[string]disk)}
	var wasPaused bool
	err := g.step("Perform", func(d *domain) (err error) {
		for _, drive := range d.Live.Drives {
			if c.Disks[drive.Target], err = readDisk(drive.Path); err != nil {
				return err
			}
		}
		if err := checkCookie(baton, "Prepare"); err != nil {
			return err
		}
		if d.Live.Sent {
			return errSent
		}
		c.Boot, wasPaused = d.Live.Boot, d.Live.Paused
		d.Live.Paused, d.Live.Sent = true, true
		return nil
	})
	if err != nil {
		return fleet.Baton{}, err
	}
	if err := g.through(ctx, c.send); err != nil {
		_ = g.step("", func(d *domain) error { d.Live.Paused, d.Live.Sent = wasPaused, false; return nil })
		return fleet.Baton{}, fmt.Errorf("operation failed: job 'migration out' failed: %w", err)
	}
	return fleet.Baton{Cookie: []byte("Perform")}, nil
}

func (c cargo) send(s io.ReadWriter) error {
	text, err := json.Marshal(c)
	if err != nil {
		return err
	}
	if _, err := s.Write(text); err != nil {
		return err
	}
	var answer struct{ Refusal string }
	if err := json.NewDecoder(s).Decode(&answer); err != nil || answer.Refusal == "" {
		return err
	}
	return errors.New(answer.Refusal)
}

func (g *migration) Finish(ctx context.Context, baton fleet.Baton) (fleet.Baton, error) {
	err := checkCookie(baton, "Perform")
	if err == nil {
		select {
		case err = <-g.arrived:
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if err != nil {
		return fleet.Baton{}, err
	}
	return fleet.Baton{Cookie: []byte("Finish")}, g.step("Finish", func(d *domain) error {
		d.Persistent, d.Live.Paused, d.Job, d.Crashed = new(d.Live.definition), g.paused, nil, false
		return nil
	})
}

func (g *migration) Confirm(_ context.Context, baton fleet.Baton) error {
	if err := checkCookie(baton, "Finish"); err != nil {
		return err
	}
	return g.step("Confirm", func(d *domain) error { *d = domain{}; return nil })
}
