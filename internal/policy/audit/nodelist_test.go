package audit

import (
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

func TestNodeList(t *testing.T) {
	for list, want := range map[NodeList]string{
		"n01":                          "n01",
		"n[01-02,04]":                  "n01 n02 n04",
		"n[9-10],n[098-100]":           "n9 n10 n098 n099 n100",
		"cpn-f13-03-[01-02],login.lab": "cpn-f13-03-01 cpn-f13-03-02 login.lab",
		"r[1-2]n[1,3]-ib":              "r1n1-ib r1n3-ib r2n1-ib r2n3-ib",
		"n2,n[1-2]":                    "n1 n2",

		"": "", "n1,": "", ",n1": "", "n[1-2": "", "n1]": "", "n[]": "", "n[2-1]": "", "n[a-b]": "", "n[1-]": "", "n[+1]": "", "n[[1]]": "",
		"None assigned": "", "n1;reboot": "", "-n1": "", "n[1-65537]": "", "n[1-65536],m": "", "r[1-999]n[1-999]": "", "n[0-99999999999999999999]": "",
		NodeList(strings.Repeat("n", 300)): "",
	} {
		if got := strings.Join(list.Names(), " "); got != want || (list.Count() == 0) != (want == "") {
			t.Errorf("%q: got %q, counted as %d; want %q", list, got, list.Count(), want)
		}
	}
}

func FuzzNodeList(f *testing.F) {
	f.Add("r[1-2]n[01,03-04],m")
	f.Fuzz(func(t *testing.T, text string) {
		names, count := NodeList(text).Names(), NodeList(text).Count()
		if len(names) > count || count > MaxWidth || count > 0 && len(names) == 0 {
			t.Fatalf("%d names, counted as %d", len(names), count)
		}
		for _, name := range names {
			if err := fleet.CheckName("node", name); err != nil {
				t.Fatal(err)
			}
		}
	})
}
