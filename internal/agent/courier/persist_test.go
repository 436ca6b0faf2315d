package courier

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/ostler-fleet/ostler/api"
)

func TestOnlyARefusalEndsATransfer(t *testing.T) {
	for status, again := range map[int]bool{307: true, 403: false, 422: false, 429: true, 503: true} {
		synctest.Test(t, func(t *testing.T) {
			tries := 0
			_ = persist(t.Context(), time.Minute, func() error { tries++; return &api.Error{Status: status} })
			if (tries > 1) != again {
				t.Errorf("status %d was tried %d times", status, tries)
			}
		})
	}
}
