package api

import (
	"strings"
	"time"
)

// LeaseExpiringHeader is on replies to the owner of a lease that is about to
// expire, once for each such lease. Its value is a LeaseNotice's String.
const LeaseExpiringHeader = "Ostler-Lease-Expiring"

// A LeaseNotice tells a lease's owner that it is about to expire.
type LeaseNotice struct {
	Lease     string
	ExpiresAt time.Time
	Nodes     string // the first few, for people
}

func (n LeaseNotice) String() string {
	return n.Lease + " " + n.ExpiresAt.UTC().Format(time.RFC3339) + " " + n.Nodes
}

// ParseLeaseNotice reads what String wrote.
func ParseLeaseNotice(text string) (n LeaseNotice, err error) {
	n.Lease, text, _ = strings.Cut(text, " ")
	text, n.Nodes, _ = strings.Cut(text, " ")
	n.ExpiresAt, err = time.Parse(time.RFC3339, text)
	return n, err
}
