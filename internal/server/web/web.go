// Package web serves the dashboard.
//
// It is a client of the native API, within the process, so it has no rules of its own about who
// may see or do what. Pages are whole HTML. One script keeps them fresh, and reads logs.
package web

import (
	"bytes"
	"context"
	"embed"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/server/auth"
	"github.com/ostler-fleet/ostler/internal/store"
)

//go:embed templates static
var files embed.FS

const (
	securityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	maxForm        = 4 << 20
)

// A Site is what the dashboard shows.
type Site struct {
	ID     string
	DB     *store.DB
	Writer *control.Writer
	API    API
	Log    *slog.Logger
}

// An API serves every route that is not the dashboard's.
type API interface {
	http.Handler
	// ClientOf returns a client, within the process, that acts as a token.
	ClientOf(fleet.Token) *client.Client
	// SendFiles answers with what a run has kept, unless it returns an error.
	SendFiles(w http.ResponseWriter, r *http.Request, token fleet.Token, run string) error
	// Explain turns any error into one that a user may be shown.
	Explain(context.Context, error) *api.Error
}

type handler struct {
	Site
	mux     *http.ServeMux
	origins *http.CrossOriginProtection
}

// New returns the handler of the dashboard's routes, which passes any other to the API.
func New(site Site) http.Handler {
	h := &handler{Site: site, mux: http.NewServeMux(), origins: http.NewCrossOriginProtection()}
	h.mux.HandleFunc("GET /static/{file}", serveStatic)
	h.open("GET /sign-in", h.followLink)
	h.open("POST /sign-in", h.signIn)
	h.route("POST /sign-out", h.signOut)
	h.route("GET /changes", changes)
	h.route("GET /find", find)

	h.page("GET /{$}", fleetPage)
	h.page("GET /faults", faultsPage)
	h.page("GET /nodes/{node}", nodePage)
	h.route("POST /nodes/{node}/down", markDown)
	h.route("POST /nodes/{node}/up", bringUp)
	h.page("GET /queues", queuesPage)
	h.page("GET /jobs", jobsPage)
	h.page("GET /jobs/{job}", jobPage)
	h.route("POST /jobs/{job}/cancel", cancelJob)
	h.route("POST /jobs/{job}/retry", retryJob)
	h.page("GET /runs/{run}", runPage)
	h.route("GET /runs/{run}/log", h.readLog)
	h.route("GET /runs/{run}/output", wholeOutput)
	h.route("GET /runs/{run}/files", h.keptFiles)
	h.page("GET /unlabelled", unlabelledPage)
	h.page("GET /trial", trialPage)
	h.page("POST /trial", trialPage)
	h.page("GET /leases", leasesPage)
	h.page("GET /secrets", secretsPage)
	h.page("GET /services", servicesPage)
	h.page("GET /services/{service}", servicePage)
	h.page("GET /vms", vmsPage)
	h.page("GET /vms/{vm}", vmPage)
	h.page("GET /workload", workloadPage)
	h.page("GET /events", eventsPage)
	return h
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, pattern := h.mux.Handler(r)
	mistyped := pattern == "" && strings.Contains(r.Header.Get("Accept"), "text/html") && !strings.HasPrefix(r.URL.Path, "/api/") && auth.Bearer(r) == ""
	if pattern == "" && !mistyped {
		h.API.ServeHTTP(w, r)
		return
	}
	header := w.Header()
	header.Set("Content-Security-Policy", securityPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	if mistyped {
		h.refuse(&visit{Request: r, w: w}, fleet.Refuse(fleet.NotFound, "there is no page at this address").Try("check it, or start from the fleet"))
		return
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxForm)
	h.mux.ServeHTTP(w, r)
}

// A visit is one request, from someone who may have signed in.
type visit struct {
	*http.Request
	w       http.ResponseWriter
	token   fleet.Token
	api     *client.Client
	notices []api.LeaseNotice
	guessed string // the USER/NAME of another user's job, if a bare name was taken for it
}

func (v *visit) ctx() context.Context { return v.Context() }

func (v *visit) param(name string) string { return v.FormValue(name) }

// seeOther ends an action, so that reloading the page does not repeat it.
func (v *visit) seeOther(address string, err error) error {
	if err == nil {
		http.Redirect(v.w, v.Request, address, http.StatusSeeOther)
	}
	return err
}

// open adds a route that needs no sign-in.
func (h *handler) open(pattern string, serve func(*visit) error) {
	h.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		v := &visit{Request: r, w: w}
		err := h.origins.Check(r)
		if err != nil {
			err = fleet.Refuse(fleet.Forbidden, "the request came from a page of another site").Try("open the dashboard, and do it there")
		} else if err = r.ParseForm(); err != nil {
			err = fleet.Refuse(fleet.Invalid, "the request cannot be read: %s", err).Try("check the address, or send less")
		} else {
			err = serve(v)
		}
		if err != nil {
			h.refuse(v, err)
		}
	})
}

func (h *handler) route(pattern string, serve func(*visit) error) {
	h.open(pattern, func(v *visit) (err error) {
		if v.token, err = h.identify(v.Request); err != nil {
			return err
		}
		v.api = h.API.ClientOf(v.token)
		return serve(v)
	})
}

// A page is what a template is given.
type page[T any] struct {
	Title   string
	Section string // of the navigation
	Data    T

	// The rest is filled in by render.
	User    fleet.User
	URL     *url.URL
	Notices []api.LeaseNotice
	Guessed string
	Version string // that it is at least as new as; empty if it is not kept fresh
}

// A renderer is a page of any type.
type renderer interface {
	render(v *visit, version string) ([]byte, error)
}

type templated[T any] struct {
	page[T]
	template string
}

func show[T any](template, section, title string, data T) renderer {
	return templated[T]{page[T]{Title: title, Section: section, Data: data}, template}
}

func (t templated[T]) render(v *visit, version string) ([]byte, error) {
	t.User, t.URL, t.Notices, t.Version = v.token.User, v.URL, v.notices, version
	t.Guessed = v.guessed
	var out bytes.Buffer
	err := templates()[t.template].ExecuteTemplate(&out, "layout", t.page)
	return out.Bytes(), err
}

func (h *handler) page(pattern string, build func(*visit) (renderer, error)) {
	h.route(pattern, func(v *visit) error {
		noting := client.OnLeaseExpiring(v.ctx(), func(n api.LeaseNotice) { v.notices = append(v.notices, n) })
		version, err := v.api.Version(noting, "") // first, so that no change is missed
		if err != nil {
			return err
		} else if v.Method == http.MethodPost {
			version = ""
		}
		v.Request = v.WithContext(client.OnGuessedJob(v.ctx(), func(fullName string) { v.guessed = fullName }))
		p, err := build(v)
		if err != nil {
			return err
		}
		return v.send(http.StatusOK, p, version)
	})
}

func (v *visit) send(status int, p renderer, version string) error {
	html, err := p.render(v, version)
	if err == nil {
		v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
		v.w.WriteHeader(status)
		_, _ = v.w.Write(html) // the browser has gone
	}
	return err
}

// refuse shows an error's cause and remedy, or the form for signing in.
func (h *handler) refuse(v *visit, err error) {
	refusal := h.API.Explain(v.ctx(), err)
	p := show("error", "", http.StatusText(refusal.Status), refusal)
	if refusal.Status == http.StatusUnauthorized {
		p = signInPage(v, refusal)
	}
	if err := v.send(refusal.Status, p, ""); err != nil {
		h.Log.Error("a page could not be drawn", "error", err)
		http.Error(v.w, refusal.Message, refusal.Status)
	}
}
