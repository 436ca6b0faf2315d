package secret

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// These bound what one user can have the server keep in memory.
const (
	maxOwned   = 1000
	maxSharers = 1000
)

// Set gives one of a user's own secrets a value, and makes it if it is new. With no sharing, it keeps what it had.
func Set(tx *control.Tx, user, name string, value []byte, sharing *Sharing) (api.Secret, error) {
	b := bookOf(tx.State)
	s := &secret{SecretName: fleet.SecretName{Owner: user, Name: name}, created: tx.Now}
	if refusal := s.Check(); refusal != nil {
		return api.Secret{}, refusal
	}
	if old := b.secrets[s.SecretName]; old != nil {
		*s = *old
	} else if b.owned(user) >= maxOwned {
		return api.Secret{}, fleet.Refuse(fleet.Conflict, "%s has %d secrets, which is the limit", user, maxOwned).Try("remove some with: ostler secret remove NAME")
	}
	if sharing != nil {
		var err error
		if s.sharing, err = checkSharing(tx, user, *sharing); err != nil {
			return api.Secret{}, err
		}
	}
	if err := s.checkValue(value, tx.Takings()); err != nil {
		return api.Secret{}, err
	}
	// The file is read each time: a value that is sealed with a key that only memory has would not outlast the server.
	find := b.readKey
	if b.sealedCount() == 0 {
		find = b.makeKey
	}
	k, refusal := find()
	if refusal != nil {
		return api.Secret{}, refusal
	}
	s.keyID, s.sealed, s.set = k.id, k.seal(s.SecretName, value), tx.Now
	b.secrets[s.SecretName], b.key = s, k
	save(tx.SQL, s)
	tx.Emit(fleet.Event{Kind: "secret.set", Actor: user, Message: s.describe()})
	return s.present(tx.Takings()), nil
}

func (b *book) owned(user string) (count int) {
	for name := range b.secrets {
		if name.Owner == user {
			count++
		}
	}
	return count
}

func (s *secret) checkValue(value []byte, takings []control.Taking) error {
	switch {
	case len(value) == 0:
		return fleet.Refuse(fleet.Invalid, "the value is empty").Try("check what gave it; to be rid of the secret: ostler secret remove %s", s.Name)
	case len(value) > int(fleet.MaxSecret):
		return fleet.Refuse(fleet.Invalid, "the value is larger than the limit of %s", fleet.MaxSecret).Try("encrypt it yourself, and keep only its key as a secret")
	case fitsVariable(value):
		return nil
	}
	if work := s.takers(takings, func(use fleet.SecretUse) bool { return use.Env != "" }); len(work) > 0 {
		return fleet.Refuse(fleet.Conflict, "the value is not text, and %s takes secret %s as a variable", work[0], s.Name).Try("encode it, or give it another name and take that as a file")
	}
	return nil
}

// checkSharing refuses an unknown name, or whoever was given that name later would have the secret.
func checkSharing(tx *control.Tx, owner string, asked Sharing) (Sharing, error) {
	if asked.Everyone {
		return Sharing{Everyone: true}, nil
	} else if len(asked.Users) > maxSharers {
		return asked, fleet.Refuse(fleet.Invalid, "a secret can be shared with at most %d users", maxSharers).Try("name fewer, or share it with everyone")
	}
	users := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(asked.Users))), func(name string) bool { return name == owner })
	for _, name := range users {
		if known, err := isUser(tx.SQL, name); err != nil {
			return asked, err
		} else if !known {
			return asked, fleet.Refuse(fleet.Invalid, "there is no user named %.80q", name).Try("check the name; a user is made with their first token")
		}
	}
	return Sharing{Users: users}, nil
}

func (s *secret) describe() string {
	switch {
	case s.sharing.Everyone:
		return fmt.Sprintf("secret %s, shared with everyone", s.SecretName)
	case len(s.sharing.Users) > 0:
		return fmt.Sprintf("secret %s, shared with %s", s.SecretName, strings.Join(s.sharing.Users, ", "))
	}
	return fmt.Sprintf("secret %s, not shared", s.SecretName)
}

// find returns a secret that the user can see.
func (b *book) find(user fleet.User, name fleet.SecretName) (*secret, error) {
	if refusal := name.Check(); refusal != nil {
		return nil, refusal
	} else if s := b.secrets[name]; s != nil && s.visibleTo(user) {
		return s, nil
	}
	return nil, fleet.Refuse(fleet.NotFound, "there is no secret %s", name).Try("see the secrets with: ostler secret list")
}

// Share says afresh whose work may take one of a user's own secrets. It is not
// refused for the sake of work that loses it, or a secret could not be taken back.
func Share(tx *control.Tx, user fleet.User, name string, sharing Sharing) (api.Secret, error) {
	s, err := bookOf(tx.State).find(user, fleet.SecretName{Owner: user.Name, Name: name})
	if err != nil {
		return api.Secret{}, err
	}
	if sharing, err = checkSharing(tx, user.Name, sharing); err != nil {
		return api.Secret{}, err
	}
	s.sharing = sharing
	save(tx.SQL, s)
	tx.Emit(fleet.Event{Kind: "secret.shared", Actor: user.Name, Message: s.describe()})
	return s.present(tx.Takings()), nil
}

// Remove removes a secret that no unfinished work takes.
func Remove(tx *control.Tx, user fleet.User, name fleet.SecretName) (api.Secret, error) {
	b := bookOf(tx.State)
	s, err := b.find(user, name)
	if err != nil {
		return api.Secret{}, err
	} else if err := user.Authorise("remove", "secret "+s.Name, s.Owner); err != nil {
		return api.Secret{}, err
	}
	shown := s.present(tx.Takings())
	if work := shown.UsedBy; len(work) > 0 {
		const named = 3
		if len(work) > named {
			work = append(work[:named], fmt.Sprintf("%d more", len(work)-named))
		}
		return api.Secret{}, fleet.Refuse(fleet.Conflict, "secret %s is in use by %s", name.As(user.Name), strings.Join(work, ", ")).
			Try("end that work, or have it do without; its owner takes it back from other users' work with: ostler secret unshare %s", s.Name)
	}
	delete(b.secrets, name)
	erase(tx.SQL, s)
	tx.Emit(fleet.Event{Kind: "secret.removed", Actor: user.Name, Message: "secret " + name.String()})
	return shown, nil
}

// ResetKey gives up the values that the key in the file cannot open, and makes a key if there is none. Their
// names and sharing stay, so that work which takes them carries on once they are set again. It returns those secrets.
func ResetKey(tx *control.Tx, actor string) ([]api.Secret, error) {
	b, lost := bookOf(tx.State), []api.Secret{}
	if KeyTrouble(tx.State) == nil {
		return nil, fleet.Refuse(fleet.Conflict, "the server has the key to all of the site's secrets").Try("see them with: ostler secret list")
	}
	k, refusal := b.makeKey()
	if refusal != nil {
		return nil, refusal.Try("mend that file, or if the key is lost for good, remove it first")
	}
	takings := tx.Takings()
	for _, s := range b.byName() {
		if s.keyID != "" && s.keyID != k.id {
			s.keyID, s.sealed = "", nil
			save(tx.SQL, s)
			lost = append(lost, s.present(takings))
		}
	}
	tx.Emit(fleet.Event{Kind: "secret.key-reset", Actor: actor, Message: fmt.Sprintf("gave up the old secret key (values lost: %d)", len(lost))})
	return lost, nil
}
