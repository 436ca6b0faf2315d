// Package lazy puts off work from a program's start to its first use.
//
// Every command and every keeper is the one binary, so each pays for what any
// package does at start-up, in time and in memory.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp returns a function that compiles a pattern when first called, and panics as regexp.MustCompile does.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
