package cli

import "github.com/spf13/cobra"

// Tree returns the commands, for a program that documents them and runs none.
func Tree() *cobra.Command { return (&app{format: formatTable}).root() }
