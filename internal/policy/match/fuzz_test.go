package match

import (
	"slices"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

func FuzzSelector(f *testing.F) {
	f.Add("class=gpu,cpus>=16,ssd,!slow,zone!=b", "zone=a\ncpus=32")
	f.Fuzz(func(t *testing.T, text, labels string) {
		flavor, err := ParseSelector(text)
		if err != nil {
			return
		}
		if terms := len(flavor.Capabilities) + len(flavor.RequiredTraits) + len(flavor.ForbiddenTraits); terms != strings.Count(text, ",")+1 {
			t.Errorf("%d terms were kept: %+v", terms, flavor)
		}
		Why(flavor, &fleet.Node{Facts: fleet.Facts{Labels: labels}})
	})
}

func FuzzCapabilities(f *testing.F) {
	f.Add("boot_mode:uefi,bios;cpus=4", "<or> uefi <or> bios")
	f.Add("a:1.5", ">= 1")
	f.Fuzz(func(t *testing.T, text, condition string) {
		all, _ := ParseCapabilities(text)
		for i, c := range all {
			if slices.Contains(c.Values, "") || slices.ContainsFunc(all[:i], func(o Capability) bool { return o.Name == c.Name }) {
				t.Errorf("%q has an empty value, or a name twice", all)
			}
			for _, value := range c.Values {
				if !parseCondition("s== " + value).metBy(c.Values) {
					t.Errorf("%q do not have %q", c.Values, value)
				}
			}
			if CheckCondition(condition) == nil {
				parseCondition(condition).metBy(c.Values)
			}
		}
	})
}
