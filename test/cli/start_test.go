package cli

import (
	"regexp"
	"strconv"
	"testing"

	"github.com/ostler-fleet/ostler/test/rig"
)

// Memory stands for work here, since it is the same on a busy machine.
func TestNoPackageDoesMuchAtStartUp(t *testing.T) {
	t.Parallel()
	const most = 256 << 10
	trace := rig.New(t).With("GODEBUG=inittrace=1").Run("--help").Stderr
	ours := regexp.MustCompile(`(?m)^init \S+/ostler/((?:internal|api|client)\S*) .* (\d+) bytes,`).FindAllStringSubmatch(trace, -1)
	if len(ours) == 0 {
		t.Fatalf("none of our packages is in the trace:\n%s", trace)
	}
	for _, m := range ours {
		if bytes, _ := strconv.Atoi(m[2]); bytes > most {
			t.Errorf("%s allocates %d bytes at start-up, for every command and keeper; see package lazy", m[1], bytes)
		}
	}
}
