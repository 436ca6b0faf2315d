package auth

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/store"
)

// JoinTokenLife is how long a join token lasts unless it is given another time.
const JoinTokenLife = 24 * time.Hour

// Hash is what is stored of a secret. Secrets are random, so it need not be slow.
func Hash(secret string) string { return link.Fingerprint([]byte(secret)) }

// Bearer returns the secret that a request shows, or "".
func Bearer(r *http.Request) string {
	if scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(secret)
	}
	return ""
}

// Authenticate returns the token that has the given secret, or a refusal.
func Authenticate(r store.Reader, secret string, now time.Time) (fleet.Token, error) {
	if secret == "" {
		return fleet.Token{}, fleet.Refuse(fleet.Unauthenticated, "the request has no token").
			Try("set OSTLER_TOKEN, or send the header Authorization: Bearer TOKEN")
	}
	if join, err := link.ParseJoinToken(secret); err == nil {
		secret = join.Secret
	}
	token, found, err := store.TokenByHash(r, Hash(secret))
	const remedy = "ask an admin for a new one: ostler token create"
	switch {
	case err != nil:
		return fleet.Token{}, err
	case !found:
		return fleet.Token{}, fleet.Refuse(fleet.Unauthenticated, "the token is not one of this site's, or has been revoked").Try(remedy)
	case token.Expired(now):
		return fleet.Token{}, fleet.Refuse(fleet.Unauthenticated, "the token expired at %s", token.Expires.Format(time.RFC3339)).Try(remedy)
	}
	return token, nil
}

// CreateToken makes a token, and its user if that is new. A life of zero is
// for ever, but a join token always expires.
func CreateToken(tx *control.Tx, user fleet.User, life time.Duration, actor string) (token fleet.Token, secret string, err error) {
	secret = NewSecret()
	token, err = AddToken(tx, user, life, Hash(secret), actor)
	return token, secret, err
}

// NewSecret returns a secret for a token.
func NewSecret() string { return "ost_" + rand.Text() }

// AddToken is CreateToken for a secret that only its maker knows.
func AddToken(tx *control.Tx, user fleet.User, life time.Duration, hash, actor string) (token fleet.Token, err error) {
	if !slices.Contains([]fleet.Role{fleet.RoleViewer, fleet.RoleUser, fleet.RoleAdmin, fleet.RoleAgent}, user.Role) {
		return token, fleet.Refuse(fleet.Invalid, "unknown role %.80q", user.Role).Try("use viewer, user or admin, or agent for a join token")
	}
	token = fleet.Token{ID: store.NewID(), User: user, Created: tx.Now}
	if token.Name == "" {
		// Two tokens that nobody named must not own each other's work.
		token.Name = string(user.Role) + "-" + fleet.ShortID(token.ID)
	}
	if err := fleet.CheckName("user", token.Name); err != nil {
		return token, err
	}
	if user.Role != fleet.RoleAgent {
		tx.SQL.AddUser(token.Name, tx.Now)
	} else if life == 0 {
		life = JoinTokenLife
	}
	if life > 0 {
		token.Expires = tx.Now.Add(life)
	}
	tx.SQL.AddToken(token, hash)
	tx.Emit(fleet.Event{Kind: "token.created", Actor: actor, Message: describe(token)})
	return token, nil
}

// RevokeToken revokes the one token whose id starts with ref.
func RevokeToken(tx *control.Tx, ref, actor string) (fleet.Token, error) {
	tokens, err := store.Tokens(tx.SQL)
	if err != nil {
		return fleet.Token{}, err
	}
	tokens = slices.DeleteFunc(tokens, func(t fleet.Token) bool { return !strings.HasPrefix(t.ID, ref) })
	switch {
	case len(tokens) == 0:
		// What was given is not repeated, in case it is a secret.
		return fleet.Token{}, fleet.Refuse(fleet.NotFound, "no token has that id").Try("see the ids with: ostler token list")
	case len(tokens) > 1:
		return fleet.Token{}, fleet.Refuse(fleet.Conflict, "%q starts the ids of %d tokens", ref, len(tokens)).Try("give more of the id")
	}
	tx.SQL.DeleteToken(tokens[0].ID)
	tx.Publish(control.TopicTokens)
	tx.Emit(fleet.Event{Kind: "token.revoked", Actor: actor, Message: describe(tokens[0])})
	return tokens[0], nil
}

func describe(t fleet.Token) string {
	return fmt.Sprintf("token %s for %s, with the role %s", fleet.ShortID(t.ID), t.Name, t.Role)
}
