package structure

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// A slip in a lazy pattern would show only at its first use, which for some takes a real cluster or hypervisor.
// Those that are put together from parts are left to their packages' tests.
func TestLazyPatternsCompile(t *testing.T) {
	checked := 0
	check := func(n ast.Node) bool {
		if call, ok := n.(*ast.CallExpr); ok && types.ExprString(call.Fun) == "lazy.Regexp" {
			if literal, ok := call.Args[0].(*ast.BasicLit); ok {
				checked++
				pattern, _ := strconv.Unquote(literal.Value)
				if _, err := regexp.Compile(pattern); err != nil {
					t.Error(err)
				}
			}
		}
		return true
	}
	err := filepath.WalkDir("../../internal", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err == nil {
			ast.Inspect(file, check)
		}
		return err
	})
	if err != nil || checked == 0 {
		t.Fatalf("checked %d patterns: %v", checked, err)
	}
}
