package cli

import (
	"bytes"
	"context"
	"io"
	"maps"
	"slices"
	"text/template"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/client"
	"github.com/ostler-fleet/ostler/internal/config"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/textfile"
)

const formatEnv = "env"

func (a *app) serviceConfigCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "config NAME",
		Short: "Print where a service's instances listen",
		Long: `Print where a service's ready instances listen: as a table, as JSON or YAML, as
variables for a shell, or through a template in the syntax of Go's text/template.
Each instance has the same in the files $OSTLER_REGISTRY and $OSTLER_REGISTRY_ENV.`,
		Example: `  eval "$(ostler service config cache -o env)"
  ostler service config cache --template upstream.tmpl
  ostler service config cache -o json --after 7   # waits for a version other than 7`,
		Args: takes(1, 1),
	}
	flags := cmd.Flags()
	output := flags.StringP("output", "o", string(formatTable), "how to print results: table, json, yaml or env")
	templateFile := flags.String("template", "", "print through the template in this file; - is standard input")
	wait := flags.Bool("wait", false, "wait for the next change, and print that")
	after := flags.Int("after", 0, "wait until the version is other than this, so that no change is missed")
	follow := flags.BoolP("follow", "f", false, "go on printing at each change")
	cmd.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) error {
		show, err := a.registryPrinter(cmd, *output, *templateFile, *follow)
		if err != nil {
			return err
		}
		r, err := c.Registry(ctx, args[0])
		if err == nil && (r.Version == *after || *wait && *after == 0) {
			r, err = c.WaitRegistry(ctx, args[0], r.Version)
		}
		for err == nil {
			if err = show(r); err != nil || !*follow {
				break
			}
			r, err = c.WaitRegistry(ctx, args[0], r.Version)
		}
		return err
	})
	return cmd
}

func (a *app) registryPrinter(cmd *cobra.Command, output, templateFile string, follow bool) (func(api.Registry) error, error) {
	switch {
	case templateFile != "" && cmd.Flags().Changed("output"):
		return nil, usagef(cmd, "--template and --output both say how to print")
	case templateFile != "":
		return a.templatePrinter(templateFile)
	case output == formatEnv:
		return func(r api.Registry) error { _, err := io.WriteString(a.stdout, r.Env()); return err }, nil
	case a.format.Set(output) != nil:
		return nil, usagef(cmd, "--output must be table, json, yaml or env, not %.80q", output)
	case follow && a.format != formatTable:
		return func(r api.Registry) error { return a.printRecord(r) }, nil
	}
	return func(r api.Registry) error {
		return a.print(r, func(w io.Writer) {
			t := newTable(w, "INSTANCE", "NODE", "HOST", "PORTS")
			for _, role := range slices.Sorted(maps.Keys(r.Roles)) {
				for _, e := range r.Roles[role] {
					t.row(instanceName(role, e.Index), e.Node, e.Host, portList(e.Ports))
				}
			}
			t.end()
		})
	}, nil
}

// templatePrinter prints all of a template's result or none, since it often replaces a working configuration.
func (a *app) templatePrinter(path string) (func(api.Registry) error, error) {
	const remedy = `write it as in: {{range .Roles.web}}server {{.Host}}:{{.Ports.http}};{{end}}`
	name, data, err := a.readFile(path, config.MaxFileSize)
	if err != nil {
		return nil, err
	}
	text, err := textfile.Text(name, data)
	if err != nil {
		return nil, err
	}
	t, err := template.New(name).Option("missingkey=error").Parse(string(text))
	if err != nil {
		return nil, fleet.Refuse(fleet.Invalid, "%s", err).Try(remedy)
	}
	return func(r api.Registry) error {
		var out bytes.Buffer
		if err := t.Execute(&out, r); err != nil {
			return fleet.Refuse(fleet.Invalid, "%s", err).Try(remedy)
		}
		_, err := out.WriteTo(a.stdout)
		return err
	}, nil
}
