// Command manual writes ostler's manual pages and completion scripts for the
// package. It is a program of its own so that ostler carries none of this.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"

	"github.com/ostler-fleet/ostler/internal/cli"
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: manual FOLDER VERSION")
		os.Exit(2)
	}
	if err := write(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func write(folder, version string) error {
	root, pages := cli.Tree(), filepath.Join(folder, "man")
	if err := errors.Join(
		os.MkdirAll(pages, 0o755),
		root.GenBashCompletionFileV2(filepath.Join(folder, "completion.bash"), true),
		root.GenZshCompletionFile(filepath.Join(folder, "completion.zsh")),
		root.GenFishCompletionFile(filepath.Join(folder, "completion.fish"), true),
	); err != nil {
		return err
	}
	prepare(root)
	return doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "ostler " + version, Manual: "ostler manual"}, pages)
}

// Cobra reads help as Markdown, which would swallow these.
var plain = strings.NewReplacer(`\`, `\\`, "*", `\*`, "_", `\_`, "<", `\<`, "\n- ", "\n\\- ")

func prepare(cmd *cobra.Command) {
	cmd.DisableAutoGenTag = true
	cmd.Long = plain.Replace(cmd.Long)
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		_, usage := pflag.UnquoteUsage(f)
		f.Usage = plain.Replace(usage)
	})
	for _, sub := range cmd.Commands() {
		prepare(sub)
	}
}
