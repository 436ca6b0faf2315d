package config

import "strings"

// nearest returns the word that the written one most likely misspells, if any.
// Case and separators are free, and one slip is allowed in every four letters.
func nearest(written string, words []string) (word string, ok bool) {
	written = strings.NewReplacer("_", "", "-", "", " ", "").Replace(strings.ToLower(written))
	least := 0
	for _, w := range words {
		allowed := max(1, min(len(w)/4, 3))
		if len(written) > len(w)+allowed {
			continue
		}
		if d := distance(written, strings.ReplaceAll(strings.ToLower(w), "_", "")); d <= allowed && (!ok || d < least) {
			word, least, ok = w, d, true
		}
	}
	return word, ok
}

// distance counts the insertions, deletions, changes and swaps of neighbours that turn a into b.
func distance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			default:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-1][j-1])
				if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
					d[i][j] = min(d[i][j], 1+d[i-2][j-2])
				}
			}
		}
	}
	return d[len(a)][len(b)]
}
