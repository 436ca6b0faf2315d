package api

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/server/auth"
	"github.com/ostler-fleet/ostler/internal/server/gate"
	"github.com/ostler-fleet/ostler/internal/server/leader"
	"github.com/ostler-fleet/ostler/internal/store"
)

// A Standby answers for a server that does not lead. It has no state, so it sends everyone to the leader.
type Standby struct {
	ID      string
	DB      *store.DB
	Roll    func() *leader.Roll
	Metrics http.Handler
	scrapes gate.Gate
}

// NewStandby keeps scrapes to one of the database's connections, since the election needs the other.
func NewStandby(id string, db *store.DB, roll func() *leader.Roll, metrics http.Handler) *Standby {
	return &Standby{ID: id, DB: db, Roll: roll, Metrics: metrics, scrapes: gate.Gate{Limits: gate.Limits{Active: 1, Queued: 64, Open: 128, Patience: leader.Life, Turn: 2 * leader.Life}}}
}

func (s *Standby) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	switch roll := s.Roll(); {
	case roll.Away:
		putOff(w, "the site's database does not answer, or takes no writes", "try again; running work goes on, and all resumes when the database is back")
	case r.URL.Path == HealthPath && r.URL.Query().Get("leader") != "true":
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(api.Health{Status: api.ServerStandby}) // the client has gone
	case r.URL.Path == HealthPath:
		putOff(w, "this server does not lead", "ask the others")
	case r.URL.Path == metricsPath:
		s.serveMetrics(w, r)
	case roll.Led && roll.Servers[0].ID != s.ID:
		target := "https://" + roll.Addresses[0]
		if host, _, _ := net.SplitHostPort(roll.Addresses[0]); r.TLS == nil && net.ParseIP(host).IsLoopback() {
			target = "http://" + roll.Addresses[0]
		}
		w.Header().Set("Location", target+r.URL.RequestURI())
		writeError(w, &api.Error{Status: http.StatusTemporaryRedirect, Code: api.CodeNotLeader, Message: "this server stands by, and " + target + " leads",
			Remedy: "send the request there, with its token, as curl does with --location-trusted"})
	default:
		putOff(w, "no server leads at the moment", "try again in a few seconds; running work goes on")
	}
}

func putOff(w http.ResponseWriter, cause, remedy string) {
	writeError(w, &api.Error{Status: http.StatusServiceUnavailable, Code: string(fleet.Unavailable), Message: cause, Remedy: remedy})
}

// serveMetrics does not redirect, or Prometheus would count the leader's once for each server.
func (s *Standby) serveMetrics(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), leader.Life)
	defer cancel()
	pass, err := s.scrapes.Enter(ctx, "")
	if err != nil {
		writeError(w, present(gate.ErrBusy))
		return
	}
	defer pass.Leave()
	var token fleet.Token
	err = s.DB.Read(ctx, func(db store.Reader) (err error) {
		token, err = auth.Authenticate(db, auth.Bearer(r), time.Now())
		return err
	})
	switch refusal, refused := errors.AsType[*fleet.Refusal](err); {
	case refused:
		writeError(w, present(refusal))
	case err != nil:
		putOff(w, "the site's database does not answer", "try again")
	case !token.Role.Allows(fleet.RoleViewer):
		writeError(w, present(errCannotScrape(token)))
	default:
		s.Metrics.ServeHTTP(w, r)
	}
}
