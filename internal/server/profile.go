package server

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"strings"

	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/disk"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/server/auth"
)

// firstUser is the admin whom a server makes for whoever can read its home.
var firstUser = fleet.User{Name: "admin", Role: fleet.RoleAdmin}

// writeProfile lets the command line on this machine find the server with no
// flags. The token is kept from start to start, and made anew if it no longer works.
func (s *Server) writeProfile(ctx context.Context) error {
	old, _ := client.ReadProfile(s.opts.Home) // a missing or damaged one is replaced
	profile := client.Profile{URL: s.endpoint.url}
	err := s.writer.Do(ctx, func(tx *control.Tx) error {
		profile.Token = old.Token
		_, err := auth.Authenticate(tx.SQL, old.Token, tx.Now)
		if refusal := (*fleet.Refusal)(nil); errors.As(err, &refusal) {
			_, profile.Token, err = auth.CreateToken(tx, firstUser, 0, "")
		}
		return err
	})
	if err != nil {
		return err
	}
	ca := filepath.Join(s.opts.Home, "ca.crt")
	if err := disk.WriteFile(ca, []byte(s.authority.PEM()), 0o644); err != nil {
		return err
	}
	if strings.HasPrefix(profile.URL, "https:") && s.opts.TLSCert == "" {
		profile.CA = ca
	}
	text, err := json.MarshalIndent(profile, "", "  ")
	if err != nil {
		return err
	}
	return disk.WriteFile(filepath.Join(s.opts.Home, client.ProfileFile), append(text, '\n'), 0o600)
}
