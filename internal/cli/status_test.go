package cli

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ostler-fleet/ostler/api"
)

// badDay is 5,000 nodes in 20 classes, with more wrong than the server lists.
func badDay() overview {
	o := overview{Span: "24h", Status: api.Status{MoreConcerns: 860, Work: api.Work{Jobs: 900, QueuedTasks: 1e6, RunningTasks: 16000, Services: 12, VMs: 300}}}
	add := func(n int, about, state string) {
		for i := range n {
			o.Concerns = append(o.Concerns, api.Concern{About: about, Name: fmt.Sprint(state, i), State: state, Reason: strings.Repeat("\x1b[2J why\n", 30), NeedsPerson: true})
		}
	}
	add(1, api.AboutService, "failed")
	add(1, api.AboutNode, "braked")
	add(8, api.AboutNode, "down")
	add(40, api.AboutNode, "unreachable")
	for i := range 20 {
		o.Classes = append(o.Classes, api.Class{Name: fmt.Sprint("class", i), Up: 250, Slots: 1000, Running: 800, Brake: api.Brake{Limit: 25}})
		o.Failures = append(o.Failures, categoryTally{Category: fmt.Sprint("category", i), Runs: 100 - i})
	}
	for i := range 4 {
		o.Classes[10+i].Up, o.Classes[10+i].Unreachable = 25, 225
	}
	o.Classes[19].Up, o.Classes[19].Down, o.Classes[19].Suspect, o.Classes[19].Brake = 241, 8, 1, api.Brake{Held: 8, Limit: 8, Braked: 1}
	return o
}

func TestStatusFitsOneScreen(t *testing.T) {
	for _, s := range []screen{{}, {true, 80, 24}, {true, 80, 22}, {false, 200, 40}} {
		p := &page{screen: s}
		writeOverview(p, badDay(), false, time.Now())
		text := colours.ReplaceAllString(p.String(), "")
		if len(p.lines()) >= cmp.Or(s.height, usualHeight) {
			t.Errorf("%+v: it has %d lines", s, len(p.lines()))
		}
		for _, l := range p.lines() {
			if s.width > 0 && columnsOf(l) > s.width {
				t.Errorf("%+v: too wide: %q", s, l)
			}
		}
		for _, want := range []string{"Needs a person:\n  service failed0: failed", "ostler service show failed0", "900 nodes: unreachable", "ON (8/8)", "category0", "which --all shows"} {
			if !strings.Contains(text, want) {
				t.Errorf("%+v: it lacks %q:\n%s", s, want, text)
			}
		}
		if strings.Contains(text, "\x1b") {
			t.Errorf("%+v: a reason was not escaped", s)
		}
	}
}

func TestStatusWithAllLeavesNothingOut(t *testing.T) {
	var out strings.Builder
	writeOverview(&out, badDay(), true, time.Now())
	for _, want := range []string{"ostler node show unreachable39", "class9 ", "category19", "860 more"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("it lacks %q:\n%s", want, &out)
		}
	}
}
