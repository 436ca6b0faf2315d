package blame

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

func TestCulprit(t *testing.T) {
	for _, tt := range []struct {
		name      string
		runs      string // each is its work, its GPUs, and + or -
		convicted bool
		steady    []fleet.Device
		want      fleet.Device
	}{
		{"one fails what another runs", "a0+ a1- a0+ a1- a0+ a1- a1- a1-", false, nil, "gpu=1"},
		{"too soon", "a0+ a1- a0+ a1- a0+ a1- a1-", false, nil, ""},
		{"it has succeeded since", "a0+ a1- a0+ a1- a0+ a1+ a1- a1- a1-", false, nil, ""},
		{"flaky work", "a0- a0+ a1- a0+ a1- a0+ a1- a1- a1-", false, nil, ""},
		{"a broken job that happens to get it", "a0+ b1- a0+ b1- a0+ b1- b1- b1-", false, nil, ""},
		{"in pairs, with one in common", "a02+ a01- a23+ a12- a03+ a13- a01- a12-", false, nil, "gpu=1"},
		{"a pair that is never parted", "a23+ a01- a23+ a01- a23+ a01- a01- a01-", false, nil, ""},
		{"it explains a verdict", "c0+ a1- b1- a1-", true, nil, "gpu=1"},
		{"beside a run that goes on", "a1- b1- a1-", true, []fleet.Device{"gpu=0"}, "gpu=1"},
		{"with nothing to compare", "a1- b1- a1-", true, nil, ""},
		{"the whole node fails", "a0+ a1- a0- a1- a0- a1-", true, nil, ""},
	} {
		var runs []DeviceRun
		var verdict Verdict
		for i, word := range strings.Fields(tt.runs) {
			r := DeviceRun{Run: fmt.Sprint(i), Task: fmt.Sprint(i), Work: fleet.Workload{Name: word[:1]}, Failed: strings.HasSuffix(word, "-")}
			for _, id := range word[1 : len(word)-1] {
				r.Devices = append(r.Devices, fleet.Device("gpu="+string(id)))
			}
			if runs = append(runs, r); r.Failed {
				verdict.Runs = append(verdict.Runs, r.Run)
			}
		}
		var got fleet.Device
		if fault := Culprit(runs, map[bool]*Verdict{true: &verdict}[tt.convicted], tt.steady); fault != nil {
			got = fault.Device
		}
		if got != tt.want {
			t.Errorf("%s: %q, want %q", tt.name, got, tt.want)
		}
	}
}
