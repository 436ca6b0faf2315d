// Package structure holds the tree to the import rules in docs/architecture.md.
package structure

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/ostler-fleet/ostler/"

// mayImport lists, for each part of the tree, the parts of ours that it may
// import besides itself. A new part has to be given its place here.
var mayImport = map[string][]string{
	"api":               {},
	"client":            {"api"},
	"cmd":               {"internal/cli"},
	"deploy":            {"internal/cli"},
	"internal/version":  {},
	"internal/doctor":   {"api", "client", "internal/fleet", "internal/policy/diagnose", "internal/link", "internal/agent"},
	"internal/fleet":    {},
	"internal/lazy":     {},
	"internal/policy":   {"internal/fleet"},
	"internal/disk":     {"internal/fleet"},
	"internal/archive":  {"internal/fleet", "internal/disk"},
	"internal/blob":     {"internal/lazy"},
	"internal/textfile": {"internal/lazy", "internal/fleet"},
	"internal/link":     {"internal/fleet"},
	"internal/backup":   {"internal/fleet"},
	"internal/store":    {"internal/lazy", "internal/fleet", "internal/backup"},
	"internal/evidence": {"api", "internal/lazy", "internal/fleet", "internal/policy", "internal/textfile"},
	"internal/config":   {"api", "internal/lazy", "internal/fleet", "internal/policy", "internal/link", "internal/textfile", "internal/evidence"},
	"internal/control":  {"internal/fleet", "internal/policy", "internal/link", "internal/store", "internal/config"},
	"internal/work":     {"api", "internal/lazy", "internal/fleet", "internal/policy", "internal/store", "internal/control", "internal/config", "internal/evidence"},
	"internal/agent":    {"api", "client", "internal/lazy", "internal/fleet", "internal/link", "internal/disk", "internal/archive", "internal/blob", "internal/policy/podcheck", "internal/evidence/pod"},
	"internal/server": {"api", "client", "internal/lazy", "internal/archive", "internal/backup", "internal/blob", "internal/fleet", "internal/policy", "internal/link", "internal/disk", "internal/config",
		"internal/store", "internal/control", "internal/work"},
	// The command line reaches a site only through client. It imports server and agent to start them.
	"internal/cli": {"api", "client", "internal/blob", "internal/archive", "internal/backup", "internal/fleet", "internal/policy", "internal/disk", "internal/config", "internal/textfile",
		"internal/evidence", "internal/work", "internal/server", "internal/agent", "internal/doctor", "internal/version", "examples"},
}

// pure parts do no I/O and read no clock, so they may import only these besides.
var (
	pure        = []string{"internal/fleet", "internal/policy"}
	pureImports = []string{"bytes", "cmp", "container", "errors", "fmt", "iter", "maps", "math", "regexp", "slices", "sort", "strconv", "strings", "time", "unicode",
		"github.com/coregx/ahocorasick"}
	impureCalls = []string{"time.Now", "time.Since", "time.Until", "time.Sleep", "time.After", "time.AfterFunc", "time.Tick", "time.NewTimer", "time.NewTicker",
		"fmt.Print", "fmt.Printf", "fmt.Println"}
)

func within(path string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return path == part || strings.HasPrefix(path, part+"/") })
}

func TestImportsPointInward(t *testing.T) {
	const root = "../.."
	checked := 0
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		name, _ := filepath.Rel(root, path)
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") || within(name, "test", "examples") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			return err
		}
		checked++
		for _, fault := range faults(name, file) {
			t.Errorf("%s %s", name, fault)
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Fatalf("checked %d files: %v", checked, err)
	}
}

func faults(name string, file *ast.File) (found []string) {
	var allowed []string
	for part, others := range mayImport {
		if within(name, part) {
			allowed = append([]string{part}, others...)
		}
	}
	if allowed == nil {
		return []string{"is in a part of the tree that has no import rule"}
	}
	for _, spec := range file.Imports {
		imported, _ := strconv.Unquote(spec.Path.Value)
		ours, isOurs := strings.CutPrefix(imported, module)
		impure := !within(imported, pureImports...) || within(imported, "math/rand")
		if isOurs && !within(ours, allowed...) || !isOurs && within(name, pure...) && impure || imported == "C" {
			found = append(found, "must not import "+imported)
		}
	}
	ast.Inspect(file, func(n ast.Node) bool {
		if selector, ok := n.(*ast.SelectorExpr); ok && within(name, pure...) {
			if pkg, ok := selector.X.(*ast.Ident); ok && slices.Contains(impureCalls, pkg.Name+"."+selector.Sel.Name) {
				found = append(found, "must not call "+pkg.Name+"."+selector.Sel.Name)
			}
		}
		return true
	})
	return found
}

func TestTheRulesCatchBreaches(t *testing.T) {
	for name, source := range map[string]string{
		"internal/control/a.go":      `import "` + module + `internal/work/job"`,
		"internal/agent/keeper/a.go": `import "` + module + `internal/store"`,
		"internal/policy/place/a.go": `import "time"; var _ = time.Now`,
		"internal/fleet/a.go":        `import "os"`,
		"internal/util/a.go":         ``,
	} {
		file, err := parser.ParseFile(token.NewFileSet(), name, "package p; "+source, 0)
		if err != nil || len(faults(name, file)) != 1 {
			t.Errorf("%s with %q: faults %q, %v", name, source, faults(name, file), err)
		}
	}
}
