package auth

import (
	"crypto/rand"
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

// How long a link to the dashboard waits to be used, and how long a browser then stays signed in.
const (
	LinkLife    = time.Hour
	SessionLife = 7 * 24 * time.Hour
)

// CreateLink returns the code of a link that signs one browser in as a token's user.
func CreateLink(tx *control.Tx, token fleet.Token) (code string, expires time.Time) {
	code, expires = rand.Text(), tx.Now.Add(LinkLife)
	tx.SQL.AddSession(store.Session{Hash: Hash(code), IsLink: true, Expires: expires}, token.ID)
	return code, expires
}

// Link returns the token that a link's code stands for, or a refusal.
func Link(r store.Reader, code string, now time.Time) (fleet.Token, error) {
	return bySession(r, code, true, now, "this link has been used, or has expired")
}

// A Browser is what shows a session.
type Browser struct {
	Secret string // from its cookie
	// Account is set if it runs on the server's machine. The session is then good for that account only.
	Account string
}

// key joins the two with a line end, which no cookie can hold, so that a cookie cannot claim an account.
func (b Browser) key() string {
	if b.Account == "" {
		return b.Secret
	}
	return b.Secret + "\n" + b.Account
}

// Session returns the token that a browser acts as, or a refusal.
func Session(r store.Reader, browser Browser, now time.Time) (fleet.Token, error) {
	return bySession(r, browser.key(), false, now, "you are not signed in")
}

func bySession(r store.Reader, secret string, isLink bool, now time.Time, refusal string) (fleet.Token, error) {
	token, found, err := store.TokenBySession(r, Hash(secret), isLink, now)
	if err == nil && (!found || token.Expired(now)) {
		return fleet.Token{}, fleet.Refuse(fleet.Unauthenticated, "%s", refusal).Try("make a link with: ostler web")
	}
	return token, err
}

// Redeem uses a link up, and returns the secret of the session that takes its place.
func Redeem(tx *control.Tx, code, account string) (secret string, err error) {
	token, err := Link(tx.SQL, code, tx.Now)
	if err != nil {
		return "", err
	}
	tx.SQL.DeleteSession(Hash(code))
	return SignIn(tx, token, account), nil
}

// SignIn returns the secret of a new session, for a browser whose Account is given.
func SignIn(tx *control.Tx, token fleet.Token, account string) (secret string) {
	secret = rand.Text()
	tx.SQL.AddSession(store.Session{Hash: Hash(Browser{secret, account}.key()), Expires: tx.Now.Add(SessionLife)}, token.ID)
	tx.Emit(fleet.Event{Kind: "user.signed-in", Actor: token.Name, Message: "signed in to the dashboard, with " + describe(token)})
	return secret
}

// SignOut ends a session.
func SignOut(tx *control.Tx, browser Browser, token fleet.Token) {
	tx.SQL.DeleteSession(Hash(browser.key()))
	tx.Emit(fleet.Event{Kind: "user.signed-out", Actor: token.Name, Message: "signed out of the dashboard"})
}
