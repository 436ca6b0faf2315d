package fleet

import (
	"slices"
	"time"
)

// A Role says what a token may do.
type Role string

// The roles. Each of the first three may do all that the one before it may.
const (
	RoleViewer Role = "viewer"
	RoleUser   Role = "user"
	RoleAdmin  Role = "admin"
	RoleAgent  Role = "agent" // a join token: it enrols nodes, and does nothing else
)

// Allows reports whether r may do what needs the role need.
func (r Role) Allows(need Role) bool {
	ladder := []Role{RoleViewer, RoleUser, RoleAdmin}
	needed := slices.Index(ladder, need)
	return r == need || needed >= 0 && slices.Index(ladder, r) > needed
}

// A User is whoever makes a request, in the role that their token gives them.
type User struct {
	Name string
	Role Role
}

// Manages reports whether u may change work that owner owns, and read its environment and output.
func (u User) Manages(owner string) bool {
	return u.Role == RoleAdmin || u.Role == RoleUser && u.Name == owner
}

// Authorise refuses u a deed, such as "stop", to something that u does not manage, such as "VM web".
func (u User) Authorise(deed, thing, owner string) error {
	if u.Manages(owner) {
		return nil
	}
	return Refuse(Forbidden, "%s belongs to %s, so %s may not %s it", thing, owner, u.Name, deed).Try("ask its owner or an admin")
}

// A Token is what is stored of a bearer token, which is never its secret.
type Token struct {
	ID string
	User
	Created time.Time
	Expires time.Time // zero for never
}

// Expired reports whether the token has run out.
func (t Token) Expired(now time.Time) bool { return !t.Expires.IsZero() && !now.Before(t.Expires) }
