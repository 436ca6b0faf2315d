package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/examples"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A shownExample is an example as JSON has it.
type shownExample struct {
	Name    string          `json:"name"`
	Kind    string          `json:"kind"` // file or folder
	Summary string          `json:"summary"`
	Files   []examples.File `json:"files,omitempty"`
	Folder  string          `json:"folder,omitempty"` // to which they were written
}

func showExample(e examples.Example) shownExample {
	if e.IsFolder() {
		return shownExample{Name: e.Name, Kind: "folder", Summary: e.Summary}
	}
	return shownExample{Name: e.Name, Kind: "file", Summary: e.Summary}
}

func (a *app) exampleCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "example [EXAMPLE [FOLDER]]",
		Aliases: []string{"examples"},
		Short:   "Show the examples that come with ostler, or get one",
		Long: `Without a name, list the examples. One that is a single file is printed, and one
that is a folder is written to a folder of its name. Given a FOLDER, either sort
is written there. No file is ever overwritten.`,
		Example: "  ostler example\n  ostler example bad-disk | ostler up --nodes 4 --wait -\n  ostler example lab my-lab",
		Args:    takes(0, 2),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return a.listExamples()
			}
			e, ok := examples.Find(args[0])
			if !ok {
				var names []string
				for _, e := range examples.All() {
					names = append(names, e.Name)
				}
				return fleet.Refuse(fleet.NotFound, "there is no example named %q", args[0]).Try("choose one of: %s", strings.Join(names, ", "))
			}
			if len(args) > 1 {
				return a.giveExample(e, filepath.Clean(args[1]))
			} else if e.IsFolder() {
				return a.giveExample(e, e.Name)
			}
			return a.giveExample(e, "")
		},
	}
}

func (a *app) listExamples() error {
	var all []shownExample
	for _, e := range examples.All() {
		all = append(all, showExample(e))
	}
	err := a.print(all, func(w io.Writer) {
		t := newTable(w, "EXAMPLE", "KIND", "SHOWS")
		for _, e := range all {
			t.row(e.Name, e.Kind, e.Summary)
		}
		t.end()
	})
	if a.format == formatTable {
		a.notef("Try: ostler example bad-disk | ostler up --nodes 4 --wait -")
	}
	return err
}

// giveExample writes an example to a folder, or with none prints it.
func (a *app) giveExample(e examples.Example, folder string) (err error) {
	shown := showExample(e)
	if shown.Files, err = e.Files(); err != nil {
		return err
	} else if folder == "" {
		return a.print(shown, func(w io.Writer) { fmt.Fprint(w, shown.Files[0].Text) })
	}
	if err := writeExample(shown.Files, folder); err != nil {
		return fleet.Refuse(fleet.Conflict, "cannot write the example: %s", err).Try("name a new folder that you may make: ostler example %s FOLDER", e.Name)
	}
	shown.Folder = folder
	err = a.print(shown, func(w io.Writer) {
		for _, f := range shown.Files {
			fmt.Fprintln(w, line(filepath.Join(folder, f.Path)))
		}
	})
	if a.format == formatTable {
		a.notef("Try: cd %s && %s", fleet.ShellWords(folder), strings.Join(e.Try, " && "))
	}
	return err
}

// writeExample writes nothing if any of the files is there already.
func writeExample(files []examples.File, folder string) error {
	for _, f := range files {
		if _, err := os.Lstat(filepath.Join(folder, f.Path)); err == nil {
			return fmt.Errorf("%s is there already", filepath.Join(folder, f.Path))
		}
	}
	for _, f := range files {
		path := filepath.Join(folder, f.Path)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, f.Mode())
		if err != nil {
			return err
		}
		_, err = file.WriteString(f.Text)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}

func exampleNames(_ *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var choices []choice
	for _, e := range examples.All() {
		choices = append(choices, choice{e.Name, e.Summary})
	}
	return offer(choices, typed)
}
