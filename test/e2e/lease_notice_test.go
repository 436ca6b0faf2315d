package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/test/rig"
)

func TestAnOwnerIsWarnedOfExpiry(t *testing.T) {
	t.Parallel()
	s := rig.New(t)
	server := s.Server("")
	s.OK("node", "add", "m1")
	ann := s.With("OSTLER_TOKEN=" + s.Token("user", "ann"))
	renew := "ostler lease renew " + rig.JSON[api.Lease](ann, "lease", "take", "m1", "--ttl", "20m").ID[:8]

	// It becomes the last twenty minutes of a long lease, so that the test neither waits nor races its expiry.
	server.Stop()
	if s.Exec(`UPDATE leases SET lease = replace(lease, $1, $2) WHERE lease LIKE '%' || $1 || '%'`, fmt.Sprintf(`"ttl":%d`, 20*time.Minute), fmt.Sprintf(`"ttl":%d`, 8*time.Hour)) != 1 {
		t.Fatal("the lease was not changed")
	}
	s.Server("")
	rig.Eventually(t, "notice is given", func() bool { return len(s.Events("lease.expiring")) == 1 })
	page := browse(t, ann)
	if !strings.Contains(string(page("/jobs")), renew) {
		t.Error("the dashboard has no notice")
	}
	if r := ann.Run("status"); !strings.Contains(r.Stdout, renew) || strings.Count(r.Stderr, renew) != 1 {
		t.Errorf("the owner's status: %+v", r)
	}
	if r := s.Run("status"); strings.Contains(r.Stdout+r.Stderr, "lease renew") {
		t.Errorf("another user's status: %+v", r)
	}
	for _, line := range []string{renew + " --ttl 8h", "ostler job list"} {
		if r := ann.Run(strings.Fields(line)[1:]...); r.Status != 0 || r.Stderr != "" {
			t.Errorf("%s: %+v", line, r)
		}
	}
}
