package mask

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

func of(values ...string) *Set {
	var secrets []fleet.SecretUse
	for _, v := range values {
		secrets = append(secrets, fleet.SecretUse{Value: []byte(v)})
	}
	return Of(secrets)
}

func TestText(t *testing.T) {
	const key = "{\n  first long line\r\n  second long line\n}\n"
	for _, tt := range []struct {
		name, text, want string
		values           []string
	}{
		{"no secrets", "as it is", "as it is", nil},
		{"an empty value", "as it is", "as it is", []string{"\n"}},
		{"each time", "a hunter2 b hunter2\n", "a *** b ***\n", []string{"hunter2"}},
		{"without its newline", "[hunter2]", "[***]", []string{"hunter2\n"}},
		{"all lines", "key: " + key, "key: ***\n", []string{key}},
		{"one line", "{ second long line }", "{ *** }", []string{key}},
		{"values that overlap", "<abcdef>", "<***>", []string{"abcd", "cdef"}},
		{"cut at its end", "token correct-ho", "token ***", []string{"correct-horse"}},
		{"cut at its start", "ect-horse it is", "*** it is", []string{"correct-horse"}},
		{"a near miss", "a correct-house", "a correct-house", []string{"correct-horse"}},
	} {
		if got := of(tt.values...).Text(tt.text); got != tt.want {
			t.Errorf("%s: got %q, want %q", tt.name, got, tt.want)
		}
	}
}

func TestNoSplitShowsAValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.StringMatching("[ab]{1,6}"), 1, 3).Draw(t, "values")
		reads := rapid.SliceOf(rapid.StringMatching("[abc]{0,5}")).Draw(t, "reads")
		mask := func(reads ...string) (out string) {
			s := of(values...).Stream()
			for _, read := range reads {
				out += string(s.Next([]byte(read)))
			}
			return out + string(s.End())
		}
		got := mask(reads...)
		if whole := mask(strings.Join(reads, "")); got != whole || strings.Count(got, "c") != strings.Count(strings.Join(reads, ""), "c") {
			t.Fatalf("in pieces %q, and whole %q", got, whole)
		}
		for _, v := range values {
			if strings.Contains(got, v) {
				t.Fatalf("%q shows %q", got, v)
			}
		}
	})
}

func TestFindsAValueAcrossReads(t *testing.T) {
	for text, want := range map[string]bool{"a hunter2 b": true, "hunter hunter": false, strings.Repeat("x", 64<<10+3) + "hunter2": true} {
		for _, from := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
			if got, err := of("hunter2").Finds(from); got != want || err != nil {
				t.Errorf("%.20q: got %v, %v", text, got, err)
			}
		}
	}
}
