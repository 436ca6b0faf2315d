package retry

import (
	"strings"
	"testing"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// history reads runs as "node:blame:cause". A capital blame is a rule's.
func history(text string) (runs []fleet.Run) {
	for word := range strings.FieldsSeq(text) {
		parts := strings.Split(word+":", ":")
		run := fleet.Run{State: fleet.Failed, Node: parts[0], Cause: fleet.Cause(parts[2]), Message: "it broke"}
		run.Label = fleet.Label{Category: "c", Blame: fleet.Blame(strings.ToLower(parts[1]))}
		if parts[1] != string(run.Label.Blame) {
			run.BlamedBy = fleet.ByRule
		} else if run.Label.Blame == fleet.BlameNode {
			run.BlamedBy = fleet.ByVerdict
		}
		runs = append(runs, run)
	}
	return runs
}

func TestNext(t *testing.T) {
	eager := OpinionTerms{Mode: Always, Available: true}
	usual := Terms{GiveBack: true, Opinion: eager, MaxRetries: 5}
	lost := func(p *Policy) Terms { return Terms{Lost: true, Policy: p, MaxRetries: 5} }
	with := func(p Policy) Terms { terms := usual; terms.Policy = &p; return terms }
	once := with(Policy{Limit: 1, Default: Fail, Rules: []Rule{{Action: Retry, Category: "c"}}})
	for _, tt := range []struct {
		name, runs string
		terms      Terms
		cause      fleet.Cause
		avoid      string
	}{
		{"unknown blame", "a:unknown", usual, fleet.SecondOpinion, "a"},
		{"no opinions", "a:unknown", Terms{GiveBack: true}, "", ""},
		{"the opinion failed", "a:unknown b:unknown", usual, "", ""},
		{"a rule blames the job", "a:Job", usual, "", ""},
		{"or the platform", "a:Platform", usual, "", ""},
		{"or the node", "a:Node", usual, fleet.GivenBack, "a"},
		{"the first node is convicted", "a:node b:job", usual, fleet.SecondOpinion, "a b"},
		{"the second is", "a:job b:node", usual, fleet.GivenBack, "a b"},
		{"given back twice already", "a:node b:node c:node", usual, "", ""},
		{"nothing is given back", "a:node", Terms{Opinion: eager}, "", ""},
		{"a policy's retry is the opinion too", "a:unknown", once, fleet.ByPolicy, "a"},
		{"and otherwise goes anywhere", "a:Job", once, fleet.ByPolicy, ""},
		{"its limit is reached", "a:Job a:Job:policy", once, "", ""},
		{"a killed run cost no retry", "a:node b:Job:policy", once, fleet.ByPolicy, ""},
		{"a killed retry is not granted twice", "a:Job b:node:policy c:Job:given-back", once, "", ""},
		{"a default of Fail leaves the opinion", "a:unknown", with(Policy{Default: Fail}), fleet.SecondOpinion, "a"},
		{"a rule that says Fail does not", "a:unknown", with(Policy{Default: Retry, Rules: []Rule{{Action: Fail, Category: "c"}}}), "", ""},
		{"a lost run", "a:Platform", lost(nil), fleet.AfterLoss, "a"},
		{"lost too often", "a:Platform b:Platform:lost c:Platform:lost d:Platform:lost", lost(nil), "", ""},
		{"a default of Fail leaves the rerun of a lost run", "a:Platform", lost(&Policy{Default: Fail}), fleet.AfterLoss, "a"},
		{"a rule that says Fail forbids it", "a:Platform", lost(&Policy{Default: Retry, Rules: []Rule{{Action: Fail, Category: "c"}}}), "", ""},
	} {
		plan, message := Next(history(tt.runs), tt.terms)
		if plan.Cause != tt.cause || strings.Join(plan.Avoid, " ") != tt.avoid {
			t.Errorf("%s: %+v", tt.name, plan)
		}
		if plan.Cause == "" && (!strings.HasSuffix(message, "it broke") || strings.HasPrefix(message, "Retry policy: ") != (tt.terms.Policy != nil)) {
			t.Errorf("%s: the message is %q", tt.name, message)
		}
	}
}

func TestOpenBlame(t *testing.T) {
	for runs, want := range map[string]fleet.Blame{
		"a:unknown": fleet.BlameUnknown, "a:unknown a:unknown": fleet.BlameUnknown, "a:unknown b:unknown": fleet.BlameJob,
		"a:node b:job": fleet.BlameUnknown, "a:unknown b:Platform": fleet.BlameUnknown,
	} {
		if got := OpenBlame(history(runs), false); got != want {
			t.Errorf("%s: %s, want %s", runs, got, want)
		}
	}
}

func TestOpinion(t *testing.T) {
	for _, tt := range []struct {
		name, runs string
		terms      OpinionTerms
		patient    bool
		want       bool
	}{
		{"a lone failure", "a:unknown", OpinionTerms{}, false, false},
		{"the job asks", "a:unknown", OpinionTerms{Asked: true}, false, true},
		{"the site asks", "a:unknown", OpinionTerms{Mode: Always}, false, true},
		{"the site forbids", "a:unknown", OpinionTerms{Mode: Never, Asked: true, Suspicion: "is failing"}, false, false},
		{"its category", "a:unknown", OpinionTerms{NodeCategory: true}, true, true},
		{"its category, which a rule blames on the job", "a:Job", OpinionTerms{NodeCategory: true}, false, false},
		{"its category, on a second node", "a:unknown b:unknown", OpinionTerms{NodeCategory: true}, false, false},
		{"its node", "a:unknown", OpinionTerms{Suspicion: "is failing"}, false, true},
		{"its node, with a backlog", "a:unknown", OpinionTerms{Suspicion: "is failing", Backlog: true}, true, true},
		{"its second node", "a:unknown b:unknown", OpinionTerms{Suspicion: "is failing"}, false, true},
		{"its third node", "a:unknown b:unknown c:unknown", OpinionTerms{Suspicion: "is failing"}, false, false},
	} {
		tt.terms.Available = true
		if plan := Opinion(history(tt.runs), tt.terms); plan.Patient != tt.patient || (plan.Cause != "") != tt.want {
			t.Errorf("%s: %+v", tt.name, plan)
		}
	}
}

func TestLossOf(t *testing.T) {
	shutdown := fleet.Label{Category: "node", Subcategory: "shutdown", Blame: fleet.BlamePlatform}
	for _, tt := range []struct {
		name string
		run  fleet.Run
		want Loss
	}{
		{"a dead keeper", fleet.Run{Label: fleet.PodMissing.Label()}, Dead},
		{"a removed node", fleet.Run{Label: fleet.ExternallyDeleted.Label()}, Dead},
		{"a silent node", fleet.Run{Label: fleet.LeaseExpired.Label()}, Silent},
		{"a restore", fleet.Run{Label: fleet.OutcomeLost.Label()}, NotLost},
		{"a process that will not die", fleet.Run{Label: fleet.StuckTerminating.Label()}, NotLost},
		{"a pod that has vanished", fleet.Run{Label: fleet.PodMissing.Label(), Pod: "p", Reported: true}, Dead},
		{"a pod whose executor lost its records", fleet.Run{Label: fleet.PodMissing.Label(), Pod: "p"}, Silent},
		{"a pod that a person deleted", fleet.Run{Label: fleet.ExternallyDeleted.Label(), Pod: "p", Reported: true}, NotLost},
		{"a pod whose node was drained", fleet.Run{Label: fleet.ExternallyDeleted.Label(), Pod: "p", Reported: true, Disrupted: true}, Dead},
		{"a pod whose node shut down", fleet.Run{Label: shutdown}, Dead},
		{"another subcategory", fleet.Run{Label: fleet.Label{Category: "admission", Subcategory: "other", Blame: fleet.BlamePlatform}}, NotLost},
		{"a named subcategory", fleet.Run{Label: fleet.Label{Category: "admission", Subcategory: "device", Blame: fleet.BlamePlatform}}, Dead},
		{"an evicted pod", fleet.Run{Label: fleet.Label{Category: "node", Blame: fleet.BlameUnknown}}, NotLost},
	} {
		if got := LossOf(tt.run, Categories{"node", "admission/device"}); got != tt.want {
			t.Errorf("%s: %d, want %d", tt.name, got, tt.want)
		}
	}
}
