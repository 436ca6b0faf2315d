package store

import (
	"net/url"
	"strings"
	"testing"
)

// FuzzLocation gives a password as people do, whether or not they escape it.
func FuzzLocation(f *testing.F) {
	for _, seed := range []string{"", "@", "/", "?", "#", "%", " ", ":", "?a=b&", "/a?b="} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, middle string) {
		if mayHoldAt.MatchString("&" + strings.ReplaceAll(middle, "?", "&")) { // then it is a good URL of something else
			return
		}
		const mark = "31337"
		password := mark + middle + mark
		for i, location := range []string{
			"postgres://" + url.UserPassword("u", password).String() + "@h/db",
			"postgres://h/db?password=" + url.QueryEscape(password) + "&connect_timeout=odd",
			"postgres://u:" + password + "@h/db",
			"postgres:/u:" + password + "@h/db",
			"host=h password=" + password,
		} {
			shown, err := Describe(location), checkLocation(location)
			if err != nil {
				shown = err.Error()
			}
			if strings.Contains(shown, mark) || i == 0 && err != nil && !strings.Contains(middle, "\x00") {
				t.Errorf("%q is shown as %q", location, shown)
			}
		}
	})
}
