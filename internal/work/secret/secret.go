// Package secret keeps the values that work takes by name, encrypted with a key that the database does not hold.
//
// A value leaves it only through Open, for a run's order. No error, event or record here holds one.
package secret

import (
	"bytes"
	"errors"
	"io/fs"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

// Kind is the name under which the writer knows the secrets.
const Kind = control.VaultKind

// Sharing says whose work may take a secret, besides its owner's. Its JSON is a stored format.
type Sharing struct {
	Everyone bool     `json:"everyone,omitempty"`
	Users    []string `json:"users,omitempty"`
}

type secret struct {
	fleet.SecretName
	sharing      Sharing
	keyID        string // empty once its value has been given up
	sealed       []byte
	created, set time.Time
}

// isFor reports whether a user's work may take it. An admin's is no exception.
func (s *secret) isFor(user string) bool {
	return user == s.Owner || s.sharing.Everyone || slices.Contains(s.sharing.Users, user)
}

// A book holds every secret, sealed. It is this kind's control.Kind.
type book struct {
	secrets map[fleet.SecretName]*secret
	file    KeyFile
	key     *key // the last that was read, if any
}

func bookOf(s *control.State) *book { return s.Kind(Kind).(*book) }

// Loader returns this kind's control.Loader. It does not need the key, so a site starts without it.
func Loader(file KeyFile) control.Loader {
	return func(r store.Reader, _ *control.State) (control.Kind, error) {
		all, err := stored(r)
		b := &book{secrets: make(map[fleet.SecretName]*secret), file: file}
		for i := range all {
			b.secrets[all[i].SecretName] = &all[i]
		}
		return b, err
	}
}

// Open implements control.Vault.
func (b *book) Open(owner string, use fleet.SecretUse) ([]byte, *fleet.Refusal) {
	name := fleet.SecretNamed(use.Name, owner)
	s := b.secrets[name]
	if s == nil || !s.isFor(owner) {
		return nil, b.errUnknown(name, owner)
	} else if s.keyID == "" {
		return nil, errGivenUp(name)
	}
	if b.key == nil || b.key.id != s.keyID { // the file may have been put back since
		k, refusal := b.readKey()
		if refusal != nil {
			return nil, refusal
		}
		b.key = k
	}
	value, err := b.key.open(name, s.sealed)
	if err != nil {
		return nil, fleet.Refuse(fleet.Conflict, "the stored value of secret %s is damaged", name).Try("have %s set it again", name.Owner)
	} else if use.Env != "" && !fitsVariable(value) {
		return nil, fleet.Refuse(fleet.Invalid, "secret %s is not text, so no variable can hold it", use.Name).Try("take it as a file, with --secret-file or the key file")
	}
	return value, nil
}

func fitsVariable(value []byte) bool { return utf8.Valid(value) && bytes.IndexByte(value, 0) < 0 }

// errUnknown is the same whether another user's secret is missing or private.
func (b *book) errUnknown(name fleet.SecretName, user string) *fleet.Refusal {
	if name.Owner != user {
		return fleet.Refuse(fleet.NotFound, "%s shares no secret named %s with %s", name.Owner, name.Name, user).
			Try("ask them to, with: ostler secret share %s %s", name.Name, user)
	}
	refusal := fleet.Refuse(fleet.NotFound, "%s has no secret named %s", user, name.Name)
	for _, s := range b.byName() {
		if s.Name == name.Name && s.isFor(user) {
			return refusal.Try("set it with: ostler secret set %s, or name the one that %s shares as %s", name.Name, s.Owner, s.SecretName)
		}
	}
	return refusal.Try("set it with: ostler secret set %s", name.Name)
}

func errGivenUp(name fleet.SecretName) *fleet.Refusal {
	return fleet.Refuse(fleet.Conflict, "the value of secret %s was lost with the old secret key", name).Try("have %s set it again", name.Owner)
}

// sealedCount counts the secrets that need the key.
func (b *book) sealedCount() (count int) {
	for _, s := range b.secrets {
		if s.keyID != "" {
			count++
		}
	}
	return count
}

// readKey reads the key afresh, and refuses any but the one that the secrets are sealed with.
func (b *book) readKey() (*key, *fleet.Refusal) {
	const remedy = "an admin must put the site's key there, or if it is lost for good, run: ostler secret reset-key"
	k, err := b.readAnyKey()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fleet.Refuse(fleet.Conflict, "the server's secret key %s is missing", b.file.Path()).Try(remedy)
	} else if err != nil {
		return nil, b.errUnusable(err)
	}
	for _, s := range b.secrets {
		if s.keyID != "" && s.keyID != k.id {
			return nil, fleet.Refuse(fleet.Conflict, "the server's secret key %s is not the one that the site's secrets are encrypted with", b.file.Path()).Try(remedy)
		}
	}
	return k, nil
}

func (b *book) readAnyKey() (*key, error) {
	text, err := b.file.Read()
	if err != nil {
		return nil, err
	}
	return parseKey(text)
}

// makeKey returns the key that is in the file, after making one if there is none.
func (b *book) makeKey() (*key, *fleet.Refusal) {
	k, err := b.readAnyKey()
	if errors.Is(err, fs.ErrNotExist) {
		if err = b.file.Create(newKeyText()); err == nil {
			k, err = b.readAnyKey()
		}
	}
	if err != nil {
		return nil, b.errUnusable(err)
	}
	return k, nil
}

func (b *book) errUnusable(cause error) *fleet.Refusal {
	return fleet.Refuse(fleet.Conflict, "the server cannot use its secret key %s: %s", b.file.Path(), cause).
		Try("an admin must see that the server can read that file, or make it if the site has no key yet")
}

// KeyTrouble says why a server that started now could not open the site's secrets, or returns nil.
func KeyTrouble(s *control.State) *fleet.Refusal {
	b, ok := s.Kind(Kind).(*book)
	if !ok || b.sealedCount() == 0 {
		return nil
	}
	_, refusal := b.readKey()
	return refusal
}
