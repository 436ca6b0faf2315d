package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/internal/config"
)

// A siteCheck is the result of `config check` on a file that has no mistakes.
type siteCheck struct {
	File       string `json:"file"`
	Categories int    `json:"categories"`
	Rules      int    `json:"rules"`
	Builtin    bool   `json:"builtin"`
}

func (a *app) configCheckCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check FILE",
		Short: "Check a site file, and list every mistake with its line",
		Long: `Check a site file, and list every mistake with its line. No server is needed.

The file may be in ostler's own shape, or an Armada executor's: bare, as an
Operator patch or as Helm values. - is standard input.`,
		Example: "  ostler config check site.yaml",
		Args:    takes(1, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			site, err := a.readSite(args[0])
			if err != nil {
				return err
			}
			result := siteCheck{File: args[0], Builtin: site.Builtin}
			result.Categories, result.Rules = site.Classifier.Size()
			return a.print(result, result.write)
		},
	}
}

func (c siteCheck) write(w io.Writer) {
	name, categories := c.File, fmt.Sprintf("%d categories", c.Categories)
	if name == "-" {
		name = stdinName
	}
	switch {
	case c.Builtin:
		categories = fmt.Sprintf("the %d built-in categories", c.Categories)
	case c.Categories == 1:
		categories = "1 category"
	}
	fmt.Fprintf(w, "%s is valid: %s, with %s\n", line(name), categories, count(c.Rules, "rule"))
}

// readSite reads and checks a site file. An empty path gives the defaults.
func (a *app) readSite(path string) (*config.Site, error) {
	if path == "" {
		return config.ParseSite("", nil)
	}
	name, data, err := a.readFile(path, config.MaxFileSize)
	if err != nil {
		return nil, err
	}
	return config.ParseSite(name, data)
}
