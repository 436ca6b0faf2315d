package cli

import (
	"slices"

	"github.com/spf13/cobra"
)

// synonyms are verbs that mean the same, whichever of them a noun has for its own.
var synonyms = [][]string{{"list", "ls"}, {"remove", "rm", "delete"}, {"add", "create"}}

// addSynonyms has a noun's verbs answer to their synonyms. A command with an argument of its own has none, since they would hide its values.
func addSynonyms(noun *cobra.Command) {
	if noun.Use != noun.Name() {
		return
	}
	for _, verb := range noun.Commands() {
		for _, words := range synonyms {
			if i := slices.Index(words, verb.Name()); i >= 0 {
				verb.Aliases = slices.Delete(slices.Clone(words), i, i+1)
			}
		}
	}
}
