// Package ironic serves OpenStack Ironic's API, as a translation onto ostler's own commands.
package ironic

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/server/api"
)

const (
	prefix  = "/baremetal"
	maxBody = 1 << 20
)

type handler struct {
	native api.Handler
	mux    *http.ServeMux
}

// A call is one request, from a known user at a known version.
type call struct {
	*http.Request
	site    api.Handler
	header  http.Header // of the reply
	user    fleet.User
	version int
	base    string // the URL of the API's root, as the client reaches it
	body    []byte
}

// A route answers with a body, or nil for none.
type route struct {
	pattern string
	role    fleet.Role
	status  int
	serve   func(*call) (any, error)
}

// New returns the handler of its routes, which passes any other on.
func New(native api.Handler, next http.Handler) http.Handler {
	h := &handler{native: native, mux: http.NewServeMux()}
	for _, routes := range [][]route{discoveryRoutes, nodeRoutes, stateRoutes, traitRoutes, allocationRoutes, chassisRoutes} {
		for _, rt := range routes {
			h.mux.HandleFunc(rt.pattern, func(w http.ResponseWriter, r *http.Request) { h.answer(w, r, rt) })
		}
	}
	h.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		h.answer(w, r, route{role: fleet.RoleViewer, serve: func(c *call) (any, error) { return nil, c.notOffered() }})
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		path, ours := strings.CutPrefix(r.URL.Path, prefix)
		if !ours || path != "" && path[0] != '/' {
			next.ServeHTTP(w, r)
			return
		}
		// Clients add slashes at will, and follow no redirect. Bookmark links leave the version out.
		parts := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
		if len(parts) > 0 && parts[0] != "v1" {
			parts = append([]string{"v1"}, parts...)
		}
		r = r.Clone(r.Context())
		r.URL.Path, r.URL.RawPath = "/"+strings.Join(parts, "/"), ""
		h.mux.ServeHTTP(w, r)
	})
}

func (h *handler) answer(w http.ResponseWriter, r *http.Request, rt route) {
	c := &call{Request: r, site: h.native, header: w.Header(), base: "http://" + r.Host + prefix}
	if r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" {
		c.base = "https://" + r.Host + prefix
	}
	c.header.Set("X-Content-Type-Options", "nosniff")
	c.header.Set("Cache-Control", "no-store")
	var body any
	err := c.admit(rt.role)
	if err == nil {
		body, err = rt.serve(c)
	}
	status := rt.status
	if err != nil {
		status, body = c.explain(err)
	}
	if body == nil {
		w.WriteHeader(status)
		return
	}
	text := raw(body)
	c.header.Set("Content-Type", "application/json")
	c.header.Set("Content-Length", strconv.Itoa(len(text)))
	w.WriteHeader(status)
	_, _ = w.Write(text) // the client has gone
}

// admit settles the version and the user, and only then reads the body. With no role, it needs no token.
func (c *call) admit(role fleet.Role) error {
	if err := c.negotiate(); err != nil || role == "" {
		return err
	}
	token, err := c.site.Identify(c.Request)
	if err != nil {
		return err
	} else if c.user = token.User; !token.Role.Allows(role) {
		return fleet.Refuse(fleet.Forbidden, "this needs the role %s, and the token of %s has the role %s", role, token.Name, token.Role).Try("ask an admin to do it, or for another token")
	}
	if c.body, err = io.ReadAll(io.LimitReader(c.Body, maxBody+1)); err != nil || len(c.body) > maxBody {
		return invalid("send it whole, and keep it smaller", "the request's body is cut short, or over %d bytes", maxBody)
	}
	return nil
}

func (c *call) notOffered() error {
	return &fault{http.StatusNotFound, fmt.Sprintf("ostler does not offer %s %.200s at version 1.%d; see docs/ironic.md for what it does", c.Method, c.URL.Path, c.version)}
}

// write runs a command, and returns its reply once that is on disk.
func write[T any](c *call, command func(*control.Tx) (T, error)) (T, error) {
	var reply T
	// A writer that is stopping may still be filling in the reply.
	if err := c.site.Writer.Do(c.Context(), func(tx *control.Tx) (err error) { reply, err = command(tx); return err }); err != nil {
		return *new(T), err
	}
	return reply, nil
}

func raw(v any) json.RawMessage {
	text, _ := json.Marshal(v) // only our own types, and what was read as JSON
	return text
}
