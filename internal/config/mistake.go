// Package config reads the site's file and the files that users apply.
//
// Both are read strictly, since a misspelt key that is ignored does its harm
// later and elsewhere. Reading goes on past a mistake, so that one attempt
// lists them all, each with its line, cause and remedy.
package config

import (
	"cmp"
	"errors"
	"slices"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/textfile"
)

// MaxFileSize bounds the files that callers read for this package.
const MaxFileSize = 4 * fleet.MiB

// A Mistake is a fault in a file: where it is, its cause and its remedy.
type Mistake = textfile.Mistake

// Mistakes is the type of every error that this package returns.
type Mistakes []Mistake

func (m Mistakes) Error() string { return errors.Join(m.Unwrap()...).Error() }

func (m Mistakes) Unwrap() []error {
	errs := make([]error, len(m))
	for i, mistake := range m {
		errs[i] = mistake
	}
	return errs
}

// Err returns the mistakes in order of file and line, or nil if there are
// none. One that aliases led to several times is listed once.
func (m Mistakes) Err() error {
	if len(m) == 0 {
		return nil
	}
	var distinct Mistakes
	seen := make(map[Mistake]bool)
	for _, mistake := range m {
		if !seen[mistake] {
			seen[mistake] = true
			distinct = append(distinct, mistake)
		}
	}
	slices.SortStableFunc(distinct, func(a, b Mistake) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	return distinct
}

// parse returns a file's documents, or the mistake that keeps it from being read.
func parse(name string, data []byte) ([]textfile.Value, error) {
	documents, err := textfile.Parse(name, data)
	if mistake, ok := errors.AsType[Mistake](err); ok {
		return nil, Mistakes{discreet(mistake, data)}
	}
	return documents, err
}
