// Package keeper is the parent of an agent's runs, and outlives the agent.
package keeper

import "errors"

// Main is the keeper process.
func Main([]string) error { return errors.ErrUnsupported }
