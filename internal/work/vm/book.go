package vm

import (
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/store"
)

// Kind is the name of this kind of work.
const Kind = "vm"

// Load is this kind's control.Loader.
func Load(store.Reader, *control.State) (control.Kind, error) { return struct{}{}, nil }
