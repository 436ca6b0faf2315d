// Package paddles serves the API of paddles, teuthology's lock and results
// server, as a translation onto ostler's own commands. It keeps nothing.
//
// The texts of refusals that start with a capital, or that have no remedy, are
// part of that API: its clients print them, and match some.
package paddles

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	native "github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/server/api"
	"github.com/ostler-fleet/ostler/internal/store"
)

const prefix = "/paddles"

type server struct {
	api.Handler
	upstream http.RoundTripper
}

// A call is a request whose token has been accepted.
type call struct {
	*http.Request
	user fleet.User
	body []byte
}

// An answer returns a reply's body, or a handler that will write the whole reply.
type answer func(call) (any, error)

// New returns the handler of its routes, which passes any other on.
func New(h api.Handler, next http.Handler) http.Handler {
	s, mux := &server{h, newTransport()}, http.NewServeMux()
	route := func(pattern string, role fleet.Role, a answer) {
		mux.Handle(pattern, s.serve(role, a))
		mux.Handle(pattern+"/{$}", s.serve(role, a))
	}
	const nodes, node, jobs = " " + prefix + "/nodes", " " + prefix + "/nodes/{node}", " " + prefix + "/runs/{run}/jobs"
	route("GET"+nodes, fleet.RoleViewer, s.listNodes)
	route("POST"+nodes, fleet.RoleAdmin, s.createNode)
	route("GET"+nodes+"/machine_types", fleet.RoleViewer, s.machineTypes)
	route("GET"+nodes+"/job_stats", fleet.RoleViewer, s.fleetStats)
	route("POST"+nodes+"/lock_many", fleet.RoleUser, s.lockMany)
	route("POST"+nodes+"/unlock_many", fleet.RoleUser, s.unlockMany)
	route("GET"+nodes+"/lock_many", fleet.RoleViewer, only("POST"))
	route("GET"+nodes+"/unlock_many", fleet.RoleViewer, only("POST"))
	route("GET"+node, fleet.RoleViewer, s.getNode)
	route("PUT"+node, fleet.RoleUser, s.updateNode)
	route("DELETE"+node, fleet.RoleAdmin, s.deleteNode)
	route("PUT"+node+"/lock", fleet.RoleUser, s.setLock)
	route("POST"+node+"/lock", fleet.RoleUser, s.setLock)
	route("GET"+node+"/lock", fleet.RoleViewer, only("PUT and POST"))
	route("DELETE"+node+"/lock", fleet.RoleViewer, only("PUT and POST"))
	route("GET"+node+"/jobs", fleet.RoleViewer, s.nodeJobs)
	route("GET"+node+"/job_stats", fleet.RoleViewer, s.nodeStats)
	route("POST"+jobs, fleet.RoleUser, s.reportJob)
	route("PUT"+jobs+"/{job}", fleet.RoleUser, s.reportJob)
	route("GET"+jobs+"/{job}", fleet.RoleViewer, s.getJob)
	route("GET /nodes/{node}/jobs", fleet.RoleViewer, s.nodeJobs)
	mux.Handle("GET "+prefix+"/", s.serve(fleet.RoleViewer, s.other))
	mux.Handle(prefix+"/", s.serve(fleet.RoleUser, s.other))

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The supervisor's reimage check drops the prefix. The rest of /nodes is the dashboard's.
		parts := strings.Split(strings.TrimSuffix(r.URL.Path, "/"), "/")
		if strings.HasPrefix(r.URL.Path, prefix+"/") || len(parts) == 4 && parts[1] == "nodes" && parts[3] == "jobs" {
			mux.ServeHTTP(w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

func only(methods string) answer {
	return func(c call) (any, error) {
		if strings.Contains(methods, " ") {
			return nil, invalid("this URI only supports %s requests but %s was attempted", methods, c.Method)
		}
		return nil, invalid("this URI only supports %s requests", methods)
	}
}

func (s *server) serve(role fleet.Role, a answer) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		c, err := s.admit(w, r, role)
		var reply any
		if err == nil {
			reply, err = a(c)
		}
		if err != nil {
			s.refuse(w, r, err)
		} else if h, ok := reply.(http.Handler); ok {
			h.ServeHTTP(w, r)
		} else {
			writeJSON(w, http.StatusOK, reply)
		}
	})
}

func (s *server) admit(w http.ResponseWriter, r *http.Request, role fleet.Role) (call, error) {
	token, err := s.Identify(r)
	if refusal, ok := errors.AsType[*fleet.Refusal](err); ok && refusal.Code == fleet.Unauthenticated {
		if r.Method != http.MethodGet { // any other status has an unlock tried ten times
			refusal = forbidden("%s", refusal.Cause)
		}
		return call{}, fleet.Refuse(refusal.Code, "%s", refusal.Cause).Try("give a token as the URL's password: http://USER:TOKEN@HOST%s/", prefix)
	} else if err != nil {
		return call{}, err
	} else if !token.Role.Allows(role) {
		return call{}, forbidden("this needs the role %s, and the token of %s has the role %s", role, token.Name, token.Role).Try("ask an admin to do it, or for another token")
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, int64(api.MaxRequest)))
	if err != nil {
		return call{}, invalid("the request's body could not be read").Try("send all of it, and at most %s", api.MaxRequest)
	}
	return call{r, token.User, body}, nil
}

func (c call) decode(target any) error {
	err := json.Unmarshal(c.body, target)
	if bad, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && bad.Field != "" {
		return invalid("'%s' cannot be a %s", bad.Field, bad.Value)
	} else if err != nil {
		return invalid("could not decode JSON body")
	}
	return nil
}

func invalid(format string, args ...any) *fleet.Refusal {
	return fleet.Refuse(fleet.Invalid, format, args...)
}

func forbidden(format string, args ...any) *fleet.Refusal {
	return fleet.Refuse(fleet.Forbidden, format, args...)
}

func (s *server) refuse(w http.ResponseWriter, r *http.Request, err error) {
	e := s.Explain(r.Context(), err)
	status := statusOf(e)
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Basic realm="ostler"`)
	}
	writeJSON(w, status, struct {
		Message string `json:"message"`
	}{strings.TrimSuffix(e.Message+"; "+e.Remedy, "; ")})
}

func statusOf(e *native.Error) int {
	switch fleet.Code(e.Code) {
	case fleet.Invalid:
		return http.StatusBadRequest
	case fleet.Conflict: // the one refusal after which an unlock is not tried again
		return http.StatusForbidden
	default:
		return e.Status
	}
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client has gone
}

// write returns a command's reply, once its changes are on disk.
func (s *server) write(c call, command func(*control.Tx) (any, error)) (any, error) {
	var reply any
	if err := s.Writer.Do(c.Context(), func(tx *control.Tx) (err error) { reply, err = command(tx); return err }); err != nil {
		return nil, err
	}
	return reply, nil
}

func view[T any](s *server, fn func(*control.State) (T, error)) (result T, err error) {
	err = s.Writer.View(func(state *control.State) error { result, err = fn(state); return err })
	return result, err
}

func read[T any](s *server, c call, fn func(store.Reader) (T, error)) (result T, err error) {
	err = s.DB.Read(c.Context(), func(r store.Reader) error { result, err = fn(r); return err })
	return result, err
}
