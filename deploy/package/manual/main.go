// Command manual writes ostler's manual pages and completion scripts for the
// package. It is a program of its own so that ostler carries none of this.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/ostler-fleet/ostler/internal/cli"
)

func main() {
	if len(os.Args) != 4 {
		fmt.Fprintln(os.Stderr, "usage: manual FOLDER VERSION DATE")
		os.Exit(2)
	}
	if err := write(os.Args[1], footer{os.Args[2], os.Args[3]}); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func write(folder string, f footer) error {
	root, pages := cli.Tree(), filepath.Join(folder, "man")
	if err := errors.Join(
		os.MkdirAll(pages, 0o755),
		root.GenBashCompletionFileV2(filepath.Join(folder, "completion.bash"), true),
		root.GenZshCompletionFile(filepath.Join(folder, "completion.zsh")),
		root.GenFishCompletionFile(filepath.Join(folder, "completion.fish"), true),
	); err != nil {
		return err
	}
	return writePages(pages, root, f)
}

func writePages(folder string, cmd *cobra.Command, f footer) error {
	err := os.WriteFile(filepath.Join(folder, nameOf(cmd)+".1"), []byte(pageOf(cmd, f)), 0o644)
	for _, sub := range documented(cmd) {
		err = errors.Join(err, writePages(folder, sub, f))
	}
	return err
}
