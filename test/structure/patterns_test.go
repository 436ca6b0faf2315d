package structure

import (
	"go/ast"
	"go/types"
	"regexp"
	"strconv"
	"testing"
)

// A slip in a lazy pattern would show only at its first use, which for some takes a real cluster or hypervisor.
// Those that are put together from parts are left to their packages' tests.
func TestLazyPatternsCompile(t *testing.T) {
	checked := 0
	inspect(t, func(_ string, n ast.Node) bool {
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
	})
	if checked == 0 {
		t.Fatal("no pattern was found")
	}
}
