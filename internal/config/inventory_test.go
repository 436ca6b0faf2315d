package config

import (
	"maps"
	"reflect"
	"testing"
)

func TestSpellingsOfANodesCapabilities(t *testing.T) {
	want := map[string][]string{"boot_mode": {"uefi", "bios"}}
	for _, text := range []string{
		"capabilities: {boot_mode: [uefi, bios]}",
		"capabilities:\n  boot_mode: uefi, bios",
		"capabilities: boot_mode:uefi,bios",
		"properties:\n  capabilities:\n    boot_mode: uefi,bios",
		`properties: {capabilities: "boot_mode:uefi,boot_mode:bios"}`,
	} {
		documents, err := ParseResources("f", []byte("kind: Node\n"+text))
		if err != nil {
			t.Errorf("%q: %v", text, err)
		} else if n := documents[0].Resource.Node; !reflect.DeepEqual(n.Capabilities, want) || len(n.Properties) > 0 {
			t.Errorf("%q gives %+v", text, n)
		}
	}
}

func TestSpellingsOfExtraSpecs(t *testing.T) {
	want := map[string]string{"capabilities:boot_mode": "bios"}
	for _, text := range []string{
		"\n  capabilities: boot_mode:bios",
		"\n  capabilities:\n    boot_mode: bios",
		"\n  capabilities:boot_mode: bios",
		"\n  - capabilities: [boot_mode:bios]",
		" {capabilities: {boot_mode:bios}}",
		" {capabilities:boot_mode=bios}",
		" capabilities:boot_mode='bios'",
	} {
		documents, err := ParseResources("f", []byte("kind: Flavor\nextra_specs:"+text))
		if err != nil {
			t.Errorf("%q: %v", text, err)
		} else if got := documents[0].Resource.Flavor.ExtraSpecs; !maps.Equal(got, want) {
			t.Errorf("%q gives %v", text, got)
		}
	}
}
