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

// Session returns the token that a browser acts as, or a refusal.
func Session(r store.Reader, secret string, now time.Time) (fleet.Token, error) {
	return bySession(r, secret, false, now, "you are not signed in")
}

func bySession(r store.Reader, secret string, isLink bool, now time.Time, refusal string) (fleet.Token, error) {
	token, found, err := store.TokenBySession(r, Hash(secret), isLink, now)
	if err == nil && (!found || token.Expired(now)) {
		return fleet.Token{}, fleet.Refuse(fleet.Unauthenticated, "%s", refusal).Try("make a link with: ostler web")
	}
	return token, err
}

// Redeem uses a link up, and returns the secret of the session that takes its place.
func Redeem(tx *control.Tx, code string) (secret string, err error) {
	token, err := Link(tx.SQL, code, tx.Now)
	if err != nil {
		return "", err
	}
	tx.SQL.DeleteSession(Hash(code))
	return SignIn(tx, token), nil
}

// SignIn returns the secret of a new session.
func SignIn(tx *control.Tx, token fleet.Token) (secret string) {
	secret = rand.Text()
	tx.SQL.AddSession(store.Session{Hash: Hash(secret), Expires: tx.Now.Add(SessionLife)}, token.ID)
	tx.Emit(fleet.Event{Kind: "user.signed-in", Actor: token.Name, Message: "signed in to the dashboard, with " + describe(token)})
	return secret
}

// SignOut ends a session.
func SignOut(tx *control.Tx, secret string, token fleet.Token) {
	tx.SQL.DeleteSession(Hash(secret))
	tx.Emit(fleet.Event{Kind: "user.signed-out", Actor: token.Name, Message: "signed out of the dashboard"})
}
