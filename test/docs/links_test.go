package docs

import (
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
)

func TestLinksResolve(t *testing.T) {
	for _, p := range manual(t) {
		for _, link := range p.links {
			if err := follow(t, p, link.text); err != nil {
				t.Errorf("%s: %v", link.at, err)
			}
		}
	}
}

func TestTheContentsListEveryPage(t *testing.T) {
	listed := map[string]bool{"docs/README.md": true}
	for _, link := range readPage(t, "docs/README.md").links {
		listed[path.Join("docs", link.text)] = true
	}
	for _, name := range filesUnder(t, ".md", "docs") {
		if !listed[name] {
			t.Errorf("docs/README.md does not link to %s", name)
		}
	}
}

// follow checks a link within the repository. Those that lead out of it are not fetched.
func follow(t *testing.T, from *page, link string) error {
	to, err := url.Parse(link)
	if err != nil || to.IsAbs() {
		return err
	}
	target := from
	if to.Path != "" {
		name := path.Join(path.Dir(from.name), to.Path)
		if _, err := os.Stat(filepath.Join(root, name)); err != nil {
			return fmt.Errorf("there is no %s", name)
		}
		if to.Fragment == "" || !strings.HasSuffix(name, ".md") {
			return nil
		}
		target = readPage(t, name)
	}
	if !target.anchors[to.Fragment] {
		return fmt.Errorf("%s has no heading #%s", target.name, to.Fragment)
	}
	return nil
}
