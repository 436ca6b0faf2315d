package client

import (
	"reflect"
	"regexp"
	"strings"
	"testing"
)

func TestALoginStringOnItsWay(t *testing.T) {
	want := Login{Addresses: []string{"fleet.example:7411", "[::1]:7411"}, CA: strings.Repeat("5a", 32), Token: "ost_ABCDEFGHIJKLMNOPQRSTUVWXYZ"}
	text := want.String()
	wrap := func(between string) string { return regexp.MustCompile(`.{37}`).ReplaceAllString(text, "${0}"+between) }
	for _, arrived := range []string{
		text, " " + text + ".\r\n", `"` + text + `"`, "\u201c" + text + "\u201d", "```\n" + text + "\n```", "$ ostler login '" + text + "'", strings.ToUpper(text),
		wrap(" "), wrap("\r\n"), "> " + wrap("\n> "), wrap("=\r\n"), wrap("\\\n"), wrap("\u200b"), wrap("-\n"), strings.Replace(text, "_", `\_`, 1),
	} {
		if got, err := ParseLogin(arrived); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("ParseLogin(%q) = %+v, %v", arrived, got, err)
		}
	}
	for i := len(loginPrefix); i < len(text)-1; i++ { // the last letter has bits to spare
		other := "a"
		if text[i] == 'a' {
			other = "b"
		}
		for _, damaged := range []string{text[:i], text[:i] + text[i+1:], text[:i] + other + text[i+1:]} {
			if _, err := ParseLogin(damaged); err == nil || !strings.Contains(err.Error(), "damaged") {
				t.Errorf("ParseLogin(%q): %v", damaged, err)
			}
		}
	}
	for other, words := range map[string]string{"": "not a login string", want.Token: "token alone", "ostj_eyJhIjpb": "join token"} {
		if _, err := ParseLogin(other); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("ParseLogin(%q): %v", other, err)
		}
	}
}
