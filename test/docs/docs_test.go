// Package docs holds the manual to the program: it runs the commands that the pages show, parses those that it cannot run,
// loads their YAML and follows their links. README.md in this folder says how to mark a block.
package docs

import (
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/test/rig"
)

const root = "../.."

func TestMain(m *testing.M) { rig.Main(m) }

// manual returns the README, docs/, and the pages under examples/ and deploy/.
func manual(t *testing.T) []*page {
	t.Helper()
	pages := []*page{readPage(t, "README.md")}
	for _, name := range filesUnder(t, ".md", "docs", "examples", "deploy") {
		pages = append(pages, readPage(t, name))
	}
	return pages
}

// filesUnder returns the files that end so, by their paths from the repository's root.
func filesUnder(t *testing.T, suffix string, folders ...string) (names []string) {
	t.Helper()
	for _, folder := range folders {
		err := filepath.WalkDir(filepath.Join(root, folder), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && strings.HasSuffix(path, suffix) {
				names = append(names, strings.TrimPrefix(path, root+"/"))
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return names
}
