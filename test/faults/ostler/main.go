// Command ostler is the product as the fault suite runs it: with fake hypervisors, and clocks that can be set.
package main

import (
	"fmt"
	"os"

	"github.com/ostler-fleet/ostler/internal/agent"
	"github.com/ostler-fleet/ostler/internal/cli"
	"github.com/ostler-fleet/ostler/test/virt"
)

func main() {
	if err := skewClock(); err != nil {
		fmt.Fprintln(os.Stderr, "skew the clock:", err)
		os.Exit(1)
	}
	os.Exit(cli.MainWith(agent.Hooks{Connector: virt.Connector}))
}
