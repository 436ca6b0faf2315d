package inventory

import (
	"strconv"

	"github.com/google/uuid"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// UUID returns a node's UUID. One that was given none has one that follows from its name and when it was added.
func UUID(n *fleet.Node) string {
	if n.Enrolment.UUID != "" {
		return n.Enrolment.UUID
	}
	return DeriveUUID(n.Name, strconv.FormatInt(n.Joined.Unix(), 10))
}

// DeriveUUID returns the same UUID whenever it is given the same two words.
func DeriveUUID(a, b string) string {
	return uuid.NewSHA1(uuid.NameSpaceURL, []byte("ostler:"+a+"/"+b)).String()
}

// ParseUUID returns a UUID in its usual spelling, if the text is one.
func ParseUUID(text string) (string, bool) {
	id, err := uuid.Parse(text)
	return id.String(), err == nil
}
