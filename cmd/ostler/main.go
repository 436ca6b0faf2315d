// Command ostler is the fleet manager: its server, its agent and its command line.
package main

import (
	"os"

	"github.com/ostler-fleet/ostler/internal/cli"
)

func main() { os.Exit(cli.Main()) }
