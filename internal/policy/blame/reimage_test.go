package blame

import (
	"strings"
	"testing"
)

func TestImaging(t *testing.T) {
	const limit = 3
	// A small letter is a failure on that node, and a capital a success.
	for _, tt := range []struct {
		history   string
		nodes     int
		condemned string
		outage    bool
	}{
		{"aa", 5, "", false},
		{"aaa", 5, "a", false},
		{"aBaCa", 5, "a", false},
		{"aaAa", 5, "", false},
		{"ababab", 5, "", false},
		{"abababC", 5, "ab", false},
		{"abcabcabc", 5, "", true},
		{"abcabcabcD", 5, "", false},
		{"abcDabcDabcD", 5, "abc", false},
		{"ababab", 2, "", true},
	} {
		class := make(Imaging, tt.nodes)
		for _, c := range tt.history {
			if c >= 'a' {
				class[c-'a'] = class[c-'a'].Failed("run", limit)
				continue
			}
			outage := class.Outage()
			for i := range class {
				class[i] = class[i].Witnessed(outage, limit)
			}
			class[c-'A'] = Reimages{}
		}
		var condemned strings.Builder
		for i, r := range class {
			if class.Condemns(r, limit) {
				condemned.WriteByte(byte('a' + i))
			}
		}
		if condemned.String() != tt.condemned || class.Outage() != tt.outage {
			t.Errorf("%s: condemned %q, outage %v", tt.history, &condemned, class.Outage())
		}
	}
}
