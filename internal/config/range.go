package config

import (
	"fmt"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

const day = 24 * time.Hour

type amount interface {
	int | float64 | time.Duration | fleet.Bytes
}

// within reports whether a setting is in its range, and refuses it if not.
func within[T amount](w *walker, f field, value, least, most T) bool {
	if least <= value && value <= most {
		return true
	}
	w.problem(f, fmt.Sprintf("%s must be from %s to %s", f, format(least), format(most)), "choose a value in that range, or leave it out")
	return false
}

// withinHalf keeps a setting to half of another. A default gives way, so that
// nobody is refused over a value that they did not write.
func withinHalf[T amount](w *walker, f field, value *T, other field, whole T) {
	if _, written := w.places[f]; !written {
		*value = min(*value, whole/2)
	} else if *value > whole/2 {
		w.problem(f, fmt.Sprintf("%s must be at most half of %s, which is %s", f, other, format(whole)), fmt.Sprintf("lower it, or raise %s", other))
	}
}

func format(value any) string {
	if d, ok := value.(time.Duration); ok {
		return fleet.FormatDuration(d)
	}
	return fmt.Sprint(value)
}
