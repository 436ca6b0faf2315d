package server

import (
	"context"
	"path/filepath"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/config"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/disk"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

// Reload reads the settings file again. A standby passes it to the leader. A bad one leaves the old settings in force.
func (s *Server) Reload(ctx context.Context) error {
	configure, err := s.parseConfig()
	if err != nil {
		return err
	}
	if t := s.leading(); t != nil {
		return t.writer.Do(ctx, configure)
	}
	name, text, err := s.readConfig()
	if err != nil {
		return err
	}
	profile, err := client.ReadProfile(s.opts.Home)
	if err != nil {
		return err
	}
	profile.CA, profile.TLSName = filepath.Join(s.opts.Home, caFile), link.ServerName // whatever certificates people are shown
	c, err := client.New(profile)
	if err != nil {
		return err
	}
	defer c.Close()
	_, err = c.Reload(ctx, api.Reload{Name: name, File: text})
	return err
}

// parseConfig returns the command that puts the settings file in force.
func (s *Server) parseConfig() (control.Command, error) {
	name, text, err := s.readConfig()
	if err != nil {
		return nil, err
	}
	site, err := config.ParseSite(name, text)
	return func(tx *control.Tx) error { tx.Configure(site, text, name, ""); return nil }, err
}

func (s *Server) readConfig() (name string, text []byte, err error) {
	if s.opts.Config == "" {
		return "", nil, fleet.Refuse(fleet.Invalid, "the server was started without --config, so it has no file to read again").Try("send it one: ostler config reload FILE")
	}
	text, err = disk.ReadFile(s.opts.Config, config.MaxFileSize)
	return s.opts.Config, text, err
}
