package store

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// revokedMark follows a revoked key's hash in its column, with the time. So marked, it matches no key.
const revokedMark = " revoked "

func (a Agent) storedKey() string {
	if a.Revoked.IsZero() {
		return a.KeyHash
	}
	return a.KeyHash + revokedMark + strconv.FormatInt(a.Revoked.UnixMicro(), 10)
}

type keyColumn struct{ a *Agent }

func (c keyColumn) Scan(src any) error {
	text, ok := src.(string)
	if !ok {
		return errors.New("an agent's key is not stored as text")
	}
	hash, when, revoked := strings.Cut(text, revokedMark)
	if c.a.KeyHash = hash; !revoked {
		return nil
	}
	micros, err := strconv.ParseInt(when, 10, 64)
	c.a.Revoked = time.UnixMicro(micros).UTC()
	return err
}
