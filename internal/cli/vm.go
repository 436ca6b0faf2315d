package cli

import "github.com/spf13/cobra"

func (a *app) vmCommand() *cobra.Command     { return group("vm", "") }
func (a *app) imageCommand() *cobra.Command  { return group("image", "") }
func (a *app) volumeCommand() *cobra.Command { return group("volume", "") }
