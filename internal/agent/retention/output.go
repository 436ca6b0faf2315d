package retention

import (
	"path/filepath"
	"time"

	"github.com/ostler-fleet/ostler/internal/agent/output"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// trimOutput cuts ended runs' output down to the limit, once whoever was following
// it has had time to read the rest, or their disk is full. It returns the time until more is due.
func (s *shelf) trimOutput(age time.Duration, limit fleet.Bytes, full func(path string) bool) time.Duration {
	for ; s.trimmed < len(s.kept); s.trimmed++ {
		f := s.kept[s.trimmed]
		if left := age - time.Since(f.released); left > 0 && !full(filepath.Dir(f.path)) {
			return left
		}
		output.Trim(f.path, int64(limit))
	}
	return never
}
