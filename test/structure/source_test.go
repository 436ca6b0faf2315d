package structure

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

// inspect is ast.Inspect on all of the product's internal source.
func inspect(t *testing.T, visit func(path string, n ast.Node) bool) {
	t.Helper()
	err := filepath.WalkDir("../../internal", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err == nil {
			ast.Inspect(file, func(n ast.Node) bool { return visit(path, n) })
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
