package client

import (
	"reflect"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/api"
)

func FuzzLogin(f *testing.F) {
	ca := strings.Repeat("ab", 32)
	f.Add(Login{Addresses: []string{"a:1"}, CA: ca, Token: "ost_t"}.String())
	f.Add("ost_t a:1 [::1]:2")
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = ParseLogin(text)
		// The checksum would keep nearly any text from what lies behind it.
		if words := strings.Fields(text); len(words) > 1 {
			login := Login{Addresses: words[1:], CA: ca, Token: words[0]}
			if back, err := ParseLogin("> \"" + login.String() + "\"\r\n"); !reflect.DeepEqual(back, login) {
				t.Errorf("%+v is read back as %+v: %v", login, back, err)
			}
		}
	})
}

func FuzzLeaseNotice(f *testing.F) {
	f.Add("3f2a 2026-03-01T09:00:00Z n1, n2")
	f.Fuzz(func(t *testing.T, text string) {
		notice, err := api.ParseLeaseNotice(text)
		if year := notice.ExpiresAt.UTC().Year(); err != nil || year < 0 || year > 9999 { // beyond RFC 3339
			return
		}
		if back, err := api.ParseLeaseNotice(notice.String()); err != nil || back.String() != notice.String() {
			t.Errorf("%q is read back as %q: %v", notice, back, err)
		}
	})
}
