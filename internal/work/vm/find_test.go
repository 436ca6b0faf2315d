package vm

import (
	"errors"
	"testing"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// answer returns the id that a lookup found, or the code with which it refused.
func answer(id func() string, err error) string {
	if refusal, refused := errors.AsType[*fleet.Refusal](err); refused {
		return string(refusal.Code)
	}
	return id()
}

func TestFindingAVolume(t *testing.T) {
	s := site{book: &book{volumes: make(map[string]*Volume)}, user: fleet.User{Name: "ann", Role: fleet.RoleUser}}
	for _, v := range []Volume{
		{ID: "aaaaaaaa00000001", Name: "a", Owner: "ann"},
		{ID: "bbbbbbbb00000001", Name: "aaaaaaaa", Owner: "ann"},
		{ID: "bbbbbbbb00000002", Name: "bobs", Owner: "bob"},
	} {
		s.volumes[v.ID] = &v
	}
	for ref, want := range map[string]string{
		"a":         "aaaaaaaa00000001",
		"aaaaaaaa":  "bbbbbbbb00000001", // a name comes before another's id
		"aaaaaaaa0": "aaaaaaaa00000001",
		"aaaa":      "not_found",
		"bbbbbbbb":  "conflict",
		"bobs":      "forbidden",
	} {
		v, err := s.volume(ref)
		if got := answer(func() string { return v.ID }, err); got != want {
			t.Errorf("volume(%q) gives %s, want %s", ref, got, want)
		}
	}
}

func TestFindingAVM(t *testing.T) {
	b := &book{vms: make(map[string]*live)}
	for id, name := range map[string]string{"aaaa000000000001": "web", "aaaa100000000002": "aaaa0"} {
		b.vms[id] = &live{VM: &VM{Copy: Copy{Guest: fleet.Guest{ID: id, Name: name}}}}
	}
	for ref, want := range map[string]string{
		"web":    "aaaa000000000001",
		"aaaa0":  "aaaa100000000002",
		"aaaa00": "aaaa000000000001",
		"aaaa":   "conflict",
		"aaa":    "not_found",
	} {
		v, err := b.find(ref)
		if got := answer(func() string { return v.Guest.ID }, err); got != want {
			t.Errorf("find(%q) gives %s, want %s", ref, got, want)
		}
	}
}
