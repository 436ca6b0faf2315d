package server

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/disk"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/server/auth"
)

// firstUser is the admin whom a server makes for whoever can read its home.
var firstUser = fleet.User{Name: "admin", Role: fleet.RoleAdmin}

// adminToken returns the token if it still works, and otherwise a new one.
func (t *term) adminToken(old string) (token string, err error) {
	err = t.writer.Do(t.ctx, func(tx *control.Tx) error {
		token = old
		_, err := auth.Authenticate(tx.SQL, old, tx.Now)
		if _, refused := errors.AsType[*fleet.Refusal](err); refused {
			_, token, err = auth.CreateToken(tx, firstUser, 0, "")
		}
		return err
	})
	return token, err
}

// writeProfile lets the command line on this machine find the site with no flags.
func (s *Server) writeProfile(authority *auth.Authority, token string) error {
	ca := filepath.Join(s.opts.Home, caFile)
	if err := disk.WriteFile(ca, []byte(authority.PEM()), 0o644); err != nil {
		return err
	}
	s.profile = client.Profile{URL: s.endpoint.url, Token: token, Servers: slices.Sorted(slices.Values(s.roll().Addresses))}
	if s.elector != nil {
		s.profile.SiteID = s.site
	}
	// For a URL of plain HTTP, client.ReadProfile adds the CA.
	if strings.HasPrefix(s.profile.URL, "https:") && s.opts.TLSCert == "" {
		s.profile.CA = ca
	}
	return s.storeProfile(s.profile)
}

func (s *Server) storeProfile(p client.Profile) error {
	text, err := json.MarshalIndent(p, "", "  ")
	if err != nil {
		return err
	}
	return disk.WriteFile(filepath.Join(s.opts.Home, client.ProfileFile), append(text, '\n'), 0o600)
}

// amendProfile keeps the file's time, by which the command line tells that a server has started since a login.
func (s *Server) amendProfile(servers []string) {
	if slices.Equal(servers, s.profile.Servers) {
		return
	}
	path, amended := filepath.Join(s.opts.Home, client.ProfileFile), s.profile
	amended.Servers = servers
	if before, err := os.Stat(path); err == nil && s.storeProfile(amended) == nil { // otherwise it is tried at the next look
		_ = os.Chtimes(path, time.Time{}, before.ModTime())
		s.profile = amended
	}
}
