package web

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/server/auth"
	"github.com/ostler-fleet/ostler/internal/server/gate"
	"github.com/ostler-fleet/ostler/internal/store"
)

// cookie is named for the site, since a host's ports share their cookies.
func (h *handler) cookie(r *http.Request, secret string, life time.Duration) *http.Cookie {
	c := &http.Cookie{Name: "ostler-" + fleet.ShortID(h.ID), Value: secret, Path: "/", MaxAge: int(life.Seconds()), HttpOnly: true, SameSite: http.SameSiteLaxMode}
	if r.TLS != nil {
		c.Name, c.Secure = "__Host-"+c.Name, true
	}
	return c
}

func (h *handler) browser(r *http.Request) auth.Browser {
	c, err := r.Cookie(h.cookie(r, "", 0).Name)
	if err != nil {
		return auth.Browser{}
	}
	return auth.Browser{Secret: c.Value, Account: accountOf(r)}
}

// identify returns the token of a browser's session, or the one that a program shows.
func (h *handler) identify(r *http.Request) (token fleet.Token, err error) {
	err = h.DB.Read(r.Context(), func(db store.Reader) error {
		if bearer := auth.Bearer(r); bearer != "" {
			token, err = auth.Authenticate(db, bearer, time.Now())
		} else {
			token, err = auth.Session(db, h.browser(r), time.Now())
		}
		return err
	})
	gate.Identify(r.Context(), token.Name)
	return token, err
}

type signInForm struct {
	Next    string
	Refusal string // of an attempt that has been made
}

func signInPage(v *visit, refusal *api.Error) renderer {
	form := signInForm{Next: v.param("next")}
	switch {
	case v.URL.Path == "/sign-in":
		form.Refusal = refusal.Message
	case v.Method == http.MethodGet:
		form.Next = v.URL.RequestURI()
	}
	return show("sign-in", "", "Sign in", form)
}

func (h *handler) followLink(v *visit) error {
	if v.Method == http.MethodHead { // it is only being looked at
		return nil
	}
	err := h.redeem(v, v.param("code"))
	if err != nil {
		if _, signedOut := h.identify(v.Request); signedOut == nil {
			err = nil
		} else if v.param("code") == "" {
			return v.send(http.StatusOK, show("sign-in", "", "Sign in", signInForm{}), "")
		}
	}
	return v.seeOther("/", err)
}

// signIn takes a token, or a link that has been pasted.
func (h *handler) signIn(v *visit) error {
	given := strings.TrimSpace(v.PostFormValue("token"))
	if link, err := url.Parse(given); err == nil && link.Query().Has("code") {
		return v.seeOther(ownPage(v.param("next")), h.redeem(v, link.Query().Get("code")))
	}
	var token fleet.Token
	err := h.DB.Read(v.ctx(), func(db store.Reader) (err error) {
		token, err = auth.Authenticate(db, given, time.Now())
		return err
	})
	if err != nil {
		return err
	} else if !token.Role.Allows(fleet.RoleViewer) {
		return fleet.Refuse(fleet.Unauthenticated, "that is a join token, which only enrols nodes")
	}
	account := accountOf(v.Request)
	err = h.begin(v, func(tx *control.Tx) (string, error) { return auth.SignIn(tx, token, account), nil })
	return v.seeOther(ownPage(v.param("next")), err)
}

// ownPage keeps a visitor from being sent on to another site.
func ownPage(address string) string {
	u, err := url.Parse(address)
	if err != nil || !strings.HasPrefix(u.Path, "/") || strings.HasPrefix(u.Path, "//") {
		return "/"
	}
	return cmp.Or((&url.URL{Path: u.Path, RawQuery: u.Query().Encode()}).String(), "/")
}

func (h *handler) redeem(v *visit, code string) error {
	// A stranger's guess is refused without troubling the writer.
	if err := h.DB.Read(v.ctx(), func(db store.Reader) error { _, err := auth.Link(db, code, time.Now()); return err }); err != nil {
		return err
	}
	account := accountOf(v.Request)
	return h.begin(v, func(tx *control.Tx) (string, error) { return auth.Redeem(tx, code, account) })
}

func (h *handler) begin(v *visit, session func(*control.Tx) (string, error)) error {
	var secret string
	err := h.Writer.Do(v.ctx(), func(tx *control.Tx) (err error) { secret, err = session(tx); return err })
	if err == nil {
		http.SetCookie(v.w, h.cookie(v.Request, secret, auth.SessionLife))
	}
	return err
}

func (h *handler) signOut(v *visit) error {
	http.SetCookie(v.w, h.cookie(v.Request, "", -time.Second))
	browser := h.browser(v.Request)
	return v.seeOther("/sign-in", h.Writer.Do(v.ctx(), func(tx *control.Tx) error { auth.SignOut(tx, browser, v.token); return nil }))
}
