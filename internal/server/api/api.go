// Package api serves the native API.
//
// Every route is declared through route or declare, with the least role that may use it.
// A request without a token is refused before it is routed, so a path that
// nobody thought about is closed too.
package api

import (
	"context"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/archive"
	"github.com/ostler-fleet/ostler/internal/blob"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/server/auth"
	"github.com/ostler-fleet/ostler/internal/server/gate"
	"github.com/ostler-fleet/ostler/internal/server/hub"
	"github.com/ostler-fleet/ostler/internal/server/leader"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/work/lease"
)

// MaxRequest bounds a request's body. It leaves room for the largest file that
// the command line reads, once that is written as JSON.
const MaxRequest = 8 * fleet.MiB

const (
	// HealthPath is the one route that needs no token.
	HealthPath = api.Prefix + "/health"
	filesPath  = api.Prefix + "/files" // its body, like that of inputsPath, may be larger than MaxRequest
	// roleExtension states each operation's least role in the OpenAPI document.
	roleExtension = "x-role"
)

// A Site is what the API serves.
type Site struct {
	DB        *store.DB
	Writer    *control.Writer
	Hub       *hub.Hub
	Authority *auth.Authority
	Archives  *archive.Folder
	Blobs     *blob.Folder
	Metrics   http.Handler
	Notices   *lease.Board
	Roll      func() *leader.Roll
	Addresses []string // at which agents reach the server
	Port      string   // on which it listens
	// ReadConfig reads the server's own settings file.
	ReadConfig func() (name string, text []byte, err error)
	Log        *slog.Logger
}

type handler struct {
	Site
	api huma.API
	mux *http.ServeMux
}

// New returns the handler of all of a server's routes.
func New(site Site) Handler {
	h := &handler{Site: site, mux: http.NewServeMux()}
	h.api = humago.NewWithPrefix(h.mux, api.Prefix, huma.Config{
		OpenAPI: &huma.OpenAPI{
			OpenAPI:  "3.1.0",
			Info:     &huma.Info{Title: "ostler", Version: "1", Description: "Each operation's " + roleExtension + " is the least role that may use it."},
			Servers:  []*huma.Server{{URL: api.Prefix}},
			Security: []map[string][]string{{"token": {}}},
			Components: &huma.Components{
				Schemas:         huma.NewMapRegistry("#/components/schemas/", huma.DefaultSchemaNamer),
				SecuritySchemes: map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}},
			},
		},
		Formats:       huma.DefaultFormats,
		DefaultFormat: "application/json",
	})
	h.siteRoutes()
	h.serverRoutes()
	h.statusRoutes()
	h.metricsRoutes()
	h.ruleRoutes()
	h.jobRoutes()
	h.serviceRoutes()
	h.vmRoutes()
	h.diskRoutes()
	h.outputRoutes()
	h.workloadRoutes()
	h.archiveRoutes()
	h.jobFileRoutes()
	h.secretRoutes()
	h.applyRoutes()
	h.policyRoutes()
	h.queueRoutes()
	h.nodeRoutes()
	h.flavorRoutes()
	h.leaseRoutes()
	h.operationRoutes()
	h.eventRoutes()
	h.streamRoutes()
	h.webhookRoutes()
	h.tokenRoutes()
	h.backupRoutes()
	h.restoreRoutes()
	return Handler{h}
}

// A caller is whoever made a request.
type caller struct {
	fleet.Token
	bearer    string // the token's secret
	operation string
	key       string // the request's idempotency key, if it has one
	// replyHeader is the header of the reply, for what is said beside its body.
	replyHeader http.Header
}

type callerKey struct{}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	if err := h.serve(w, r); err != nil {
		writeError(w, h.explain(r.Context(), err))
	}
}

func (h *handler) serve(w http.ResponseWriter, r *http.Request) error {
	if r.URL.Path == link.Path {
		return h.Hub.Serve(w, r)
	} else if strings.HasPrefix(r.URL.Path, link.Path+"/") {
		return h.Hub.Transfer(w, r)
	}
	if r.URL.Path != HealthPath {
		c, err := h.authenticate(r)
		if err != nil {
			return err
		}
		if h.Writer.Restoring() {
			w.Header().Set(api.RestoringHeader, "true")
		}
		h.giveNotice(w, r, c)
		c.replyHeader = w.Header()
		r = r.WithContext(context.WithValue(r.Context(), callerKey{}, c))
		var stop func()
		r, stop = h.revocable(w, r, c.Token)
		defer stop()
	}
	if _, pattern := h.mux.Handler(r); pattern == "" {
		return fleet.Refuse(fleet.NotFound, "there is no route for %s %.200s", r.Method, r.URL.Path).Try("see the routes in %s/openapi.json", api.Prefix)
	}
	if r.ContentLength > int64(MaxRequest) && r.URL.Path != filesPath && r.URL.Path != inputsPath {
		return errTooLarge()
	}
	h.mux.ServeHTTP(w, r)
	return nil
}

func (h *handler) authenticate(r *http.Request) (c caller, err error) {
	if token, vouched := r.Context().Value(tokenKey{}).(fleet.Token); vouched {
		return caller{Token: token, key: r.Header.Get(api.IdempotencyKey)}, nil
	}
	c.bearer, c.key = auth.Bearer(r), r.Header.Get(api.IdempotencyKey)
	c.Token, err = h.tokenOf(r, c.bearer)
	return c, err
}

// tokenOf finds a request's token, and tells the gate whose the request is.
func (h *handler) tokenOf(r *http.Request, secret string) (fleet.Token, error) {
	token, err := auth.Authenticate(h.DB.Latest(r.Context()), secret, time.Now())
	gate.Identify(r.Context(), token.Name)
	return token, err
}

// An operation is one line of the route table.
type operation struct {
	id      string
	route   string // as "GET /jobs"
	role    fleet.Role
	summary string
}

type body[T any] struct{ Body T }

// declare describes an operation. The role is checked before the request's body is read.
func (h *handler) declare(op operation) huma.Operation {
	method, path, _ := strings.Cut(op.route, " ")
	spec := huma.Operation{
		OperationID: op.id, Method: method, Path: path, Summary: op.summary,
		MaxBodyBytes: int64(MaxRequest), BodyReadTimeout: time.Minute,
		Extensions: map[string]any{roleExtension: op.role},
		Middlewares: huma.Middlewares{func(ctx huma.Context, next func(huma.Context)) {
			if c := ctx.Context().Value(callerKey{}).(caller); !c.Role.Allows(op.role) {
				_, w := humago.Unwrap(ctx)
				writeError(w, h.explain(ctx.Context(), lacksRole(c.User, op.role).Try("ask an admin to do it, or for another token")))
				return
			}
			next(ctx)
		}},
	}
	if method != http.MethodGet {
		spec.Parameters = []*huma.Param{{Name: api.IdempotencyKey, In: "header", Schema: &huma.Schema{Type: huma.TypeString},
			Description: "For a day, the same request with the same key gets the first reply, and does nothing."}}
	}
	return spec
}

// route adds an operation whose reply is JSON.
func route[In, Out any](h *handler, op operation, handle func(context.Context, caller, *In) (Out, error)) {
	huma.Register(h.api, h.declare(op), func(ctx context.Context, in *In) (*body[Out], error) {
		c := ctx.Value(callerKey{}).(caller)
		c.operation = op.id
		out, err := handle(ctx, c, in)
		if err != nil {
			return nil, h.explain(ctx, err)
		}
		return &body[Out]{out}, nil
	})
}

// read returns what fn finds in one snapshot of the database.
func read[T any](ctx context.Context, h *handler, fn func(store.Reader) (T, error)) (result T, err error) {
	err = h.DB.Read(ctx, func(r store.Reader) error { result, err = fn(r); return err })
	return result, err
}

// view returns what fn finds in the live state.
func view[T any](h *handler, fn func(*control.State) (T, error)) (result T, err error) {
	err = h.Writer.View(func(s *control.State) error { result, err = fn(s); return err })
	return result, err
}
