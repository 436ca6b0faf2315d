package classify

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

func mustNew(t rapid.TB, cfg Config) *Classifier {
	t.Helper()
	c, problems := New(cfg)
	if len(problems) > 0 {
		t.Fatalf("New: %v", problems)
	}
	return c
}

func only(rules ...Rule) Config { return Config{Categories: []Category{{Name: "c", Rules: rules}}} }

func ended(containers ...fleet.Container) fleet.Evidence {
	return fleet.Evidence{Containers: containers}
}

func exit(name string, code int) fleet.Container {
	return fleet.Container{Name: name, ExitCode: code, Reason: fleet.ReasonError}
}

func TestMatchers(t *testing.T) {
	oom := func(code int) fleet.Evidence {
		return ended(fleet.Container{Name: "main", ExitCode: code, Reason: fleet.ReasonOOMKilled})
	}
	wrote := func(message string) fleet.Evidence {
		return ended(fleet.Container{Name: "main", ExitCode: 1, Reason: fleet.ReasonError, Message: message})
	}
	printed := func(output string) fleet.Evidence { return fleet.Evidence{Output: []byte(output)} }
	events := func(events ...fleet.PodEvent) fleet.Evidence { return fleet.Evidence{Events: events} }
	onOOM := []string{"OOMKilled"}
	gpuEvent := &Events{Type: "Warning", Reason: "Failed", Regexp: "gpu"}

	tests := []struct {
		name     string
		rule     Rule
		evidence fleet.Evidence
		want     bool
	}{
		{"OOMKilled with any failing code", Rule{OnConditions: onOOM}, oom(1), true},
		{"OOMKilled with exit 0", Rule{OnConditions: onOOM}, oom(0), false},
		{"137 alone is not OOMKilled", Rule{OnConditions: onOOM}, ended(exit("main", 137)), false},
		{"OOMKilled is not a reason of the run", Rule{OnConditions: onOOM}, fleet.Evidence{Reason: "OOMKilled"}, false},
		{"containerName narrows OOMKilled", Rule{OnConditions: onOOM, ContainerName: "side"}, oom(137), false},
		{"containerName leaves the run's reason alone", Rule{OnConditions: []string{"OOMKilled", "Evicted"}, ContainerName: "side"}, fleet.Evidence{Reason: "Evicted"}, true},
		{"another condition", Rule{OnConditions: []string{"Evicted"}}, oom(137), false},

		{"In", Rule{OnExitCodes: &ExitCodes{"In", []int{1, -2}}}, ended(exit("main", -2)), true},
		{"exit 0 never matches", Rule{OnExitCodes: &ExitCodes{"In", []int{0}}}, ended(exit("main", 0)), false},
		{"NotIn needs one container", Rule{OnExitCodes: &ExitCodes{"NotIn", []int{143}}}, ended(exit("a", 143), exit("b", 1)), true},
		{"NotIn with none failed", Rule{OnExitCodes: &ExitCodes{"NotIn", []int{143}}}, ended(exit("a", 0)), false},
		{"containerName is exact", Rule{OnExitCodes: &ExitCodes{"In", []int{1}}, ContainerName: "mai"}, ended(exit("main", 1)), false},

		{"a signal by exit code", Rule{OnSignals: []string{"SIGSEGV"}}, ended(exit("main", 139)), true},
		{"a signal by name", Rule{OnSignals: []string{"segv"}}, ended(fleet.Container{ExitCode: 1, Signal: "SIGSEGV"}), true},
		{"the last signal", Rule{OnSignals: []string{"SYS"}}, ended(exit("main", 159)), true},
		{"a signal's number is not its exit code", Rule{OnSignals: []string{"SEGV"}}, ended(exit("main", 11)), false},
		{"containerName narrows signals", Rule{OnSignals: []string{"KILL"}, ContainerName: "main"}, ended(exit("side", 137)), false},

		{"a message anywhere", Rule{OnTerminationMessage: &Pattern{"not found"}}, wrote("input not found\n"), true},
		{"a message is not trimmed", Rule{OnTerminationMessage: &Pattern{"found$"}}, wrote("input not found\n"), false},
		{"an empty pattern", Rule{OnTerminationMessage: &Pattern{}}, wrote("x"), true},
		{"an empty message", Rule{OnTerminationMessage: &Pattern{"^$"}}, wrote(""), false},

		{"output that is not text", Rule{OnOutput: &Pattern{"disk.*error"}}, printed("disk \xff\xfe\x00 error"), true},
		{"no output", Rule{OnOutput: &Pattern{}}, printed(""), false},
		{"a message is not output", Rule{OnOutput: &Pattern{"x"}}, wrote("x"), false},

		{"a container's line", Rule{OnPodError: &Pattern{`^Container main failed with exit code 1 because Error: x\n$`}}, wrote("x"), true},
		{"the run's message hides the lines", Rule{OnPodError: &Pattern{"Container"}}, fleet.Evidence{Message: "evicted", Containers: wrote("x").Containers}, false},

		{"an event", Rule{OnPodEvents: gpuEvent}, events(fleet.PodEvent{Type: "Warning", Reason: "Failed", Message: "no gpu"}), true},
		{"an event of any reason", Rule{OnPodEvents: &Events{Type: "Normal"}}, events(fleet.PodEvent{Type: "Normal", Reason: "Pulled", Message: "x"}), true},
		{"fields spread over events", Rule{OnPodEvents: gpuEvent}, events(
			fleet.PodEvent{Type: "Normal", Reason: "Failed", Message: "no gpu"},
			fleet.PodEvent{Type: "Warning", Reason: "FailedMount", Message: "no gpu"},
			fleet.PodEvent{Type: "Warning", Reason: "Failed", Message: "no disk"}), false},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if got := mustNew(t, only(tt.rule)).Classify(tt.evidence).Category == "c"; got != tt.want {
				t.Errorf("matched = %v, want %v", got, tt.want)
			}
		})
	}
}

func TestLabels(t *testing.T) {
	in := func(code int) *ExitCodes { return &ExitCodes{"In", []int{code}} }
	categories := []Category{
		{Name: "a", Action: fleet.Delete, Blame: fleet.BlameJob, Rules: []Rule{
			{OnExitCodes: in(1), Subcategory: "one", Hint: "Mend it."},
			{OnSignals: []string{"bus"}, ContainerName: "main", Blame: fleet.BlameUnknown},
		}},
		{Name: "b", Rules: []Rule{{OnExitCodes: in(2)}}},
	}
	tests := []struct {
		name string
		cfg  Config
		code int
		want fleet.Label
	}{
		{"the category's blame", Config{Categories: categories}, 1, fleet.Label{
			Category: "a", Subcategory: "one", Hint: "Mend it.", Action: fleet.Delete, Blame: fleet.BlameJob, Rule: `category "a" rule 0: onExitCodes In [1]`}},
		{"the rule's blame wins", Config{Categories: categories}, 135, fleet.Label{
			Category: "a", Action: fleet.Delete, Blame: fleet.BlameUnknown, Rule: `category "a" rule 1: onSignals [SIGBUS] in container "main"`}},
		{"a match takes no default subcategory", Config{Categories: categories}, 2, fleet.Label{
			Category: "b", Action: fleet.Retain, Blame: fleet.BlameUnknown, Rule: `category "b" rule 0: onExitCodes In [2]`}},
		{"no match", Config{Categories: categories}, 3, fleet.Label{Category: "unknown", Subcategory: "unknown", Action: fleet.Retain, Blame: fleet.BlameUnknown}},
		{"an empty default", Config{DefaultCategory: new("")}, 3, fleet.Label{Subcategory: "unknown", Action: fleet.Retain, Blame: fleet.BlameUnknown}},
		{"disabled, and so unchecked", Config{Enabled: new(false), Categories: append(categories[:1:1], Category{})}, 1, fleet.Label{Action: fleet.Retain, Blame: fleet.BlameUnknown}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if diff := cmp.Diff(tt.want, mustNew(t, tt.cfg).Classify(ended(exit("main", tt.code)))); diff != "" {
				t.Errorf("label (-want +got):\n%s", diff)
			}
		})
	}
}

func TestNewListsEveryProblem(t *testing.T) {
	_, problems := New(Config{
		DefaultCategory:    new("internal"),
		DefaultSubcategory: new(strings.Repeat("é", 32)),
		Categories: []Category{
			{Name: "a", Action: "delete", Blame: "user", Rules: []Rule{
				{OnSignals: []string{"SEGV", "11"}, OnOutput: &Pattern{"("}},
				{OnExitCodes: &ExitCodes{}, Blame: "Node"},
				{},
			}},
			{Name: "a"},
			{Name: "A", Rules: []Rule{{OnPodError: &Pattern{}, Subcategory: strings.Repeat("x", 63)}}},
		},
	})
	var got []string
	for _, p := range problems {
		got = append(got, p.Field)
		if p.Remedy == "" {
			t.Errorf("%q has no remedy", p.Cause)
		}
	}
	want := []string{
		"defaultCategory", "defaultSubcategory", "categories[0].action", "categories[0].blame",
		"categories[0].rules[0].onSignals[1]", "categories[0].rules[0].onOutput.pattern", "categories[0].rules[0]",
		"categories[0].rules[1].blame", "categories[0].rules[1].onExitCodes.operator", "categories[0].rules[1].onExitCodes.values",
		"categories[0].rules[2]", "categories[1].name", "categories[1].rules",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("fields (-want +got):\n%s", diff)
	}
}

// The winner is the first rule that would match alone, whatever the order of the containers.
func TestFirstRuleWins(t *testing.T) {
	names, codes := rapid.SampledFrom([]string{"", "main", "side"}), rapid.IntRange(0, 3)
	rules := rapid.Custom(func(t *rapid.T) Rule {
		return Rule{ContainerName: names.Draw(t, "name"), OnExitCodes: &ExitCodes{
			rapid.SampledFrom([]string{"In", "NotIn"}).Draw(t, "operator"), rapid.SliceOfN(codes, 1, 3).Draw(t, "values")}}
	})
	containers := rapid.Custom(func(t *rapid.T) fleet.Container { return exit(names.Draw(t, "name"), codes.Draw(t, "code")) })

	rapid.Check(t, func(t *rapid.T) {
		failed := rapid.SliceOfN(containers, 0, 4).Draw(t, "containers")
		var cfg Config
		want := unknown
		for i, group := range rapid.SliceOfN(rapid.SliceOfN(rules, 1, 3), 0, 4).Draw(t, "categories") {
			cfg.Categories = append(cfg.Categories, Category{Name: fmt.Sprint(i), Rules: group})
			for j := range group {
				group[j].Subcategory = fmt.Sprint(i, "/", j)
				if want == unknown && mustNew(t, only(group[j])).Classify(ended(failed...)).Rule != "" {
					want = group[j].Subcategory
				}
			}
		}
		shuffled := rapid.Permutation(failed).Draw(t, "order")
		if got := mustNew(t, cfg).Classify(ended(shuffled...)).Subcategory; got != want {
			t.Fatalf("rule %s won, want %s", got, want)
		}
	})
}

func TestMarkDown(t *testing.T) {
	yes, no := new(true), new(false)
	tests := []struct {
		name     string
		category Category
		rule     Rule
		want     string // blame and markDown, or the field that is at fault
	}{
		{"blame alone", Category{Blame: fleet.BlameNode}, Rule{}, "node false"},
		{"on the category", Category{MarkDown: true}, Rule{}, "node true"},
		{"on the rule", Category{}, Rule{MarkDown: yes}, "node true"},
		{"the rule opts out", Category{MarkDown: true}, Rule{MarkDown: no}, "unknown false"},
		{"the rule opts out and blames the job", Category{MarkDown: true}, Rule{MarkDown: no, Blame: fleet.BlameJob}, "job false"},
		{"the rule overrides both", Category{Blame: fleet.BlameJob}, Rule{MarkDown: yes, Blame: fleet.BlameNode}, "node true"},
		{"the category contradicts itself", Category{MarkDown: true, Blame: fleet.BlameJob}, Rule{}, "categories[0].blame"},
		{"the rule contradicts itself", Category{}, Rule{MarkDown: yes, Blame: fleet.BlameUnknown}, "categories[0].rules[0].blame"},
		{"the rule's blame against the category", Category{MarkDown: true}, Rule{Blame: fleet.BlamePlatform}, "categories[0].rules[0].blame"},
		{"the rule against the category's blame", Category{Blame: fleet.BlameJob}, Rule{MarkDown: yes}, "categories[0].rules[0].markDown"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			tt.rule.OnExitCodes = &ExitCodes{"In", []int{1}}
			tt.category.Name, tt.category.Rules = "c", []Rule{tt.rule}
			c, problems := New(Config{Categories: []Category{tt.category}})
			var got string
			for _, p := range problems {
				got += p.Field
			}
			if c != nil {
				l := c.Classify(ended(exit("main", 1)))
				got = fmt.Sprint(l.Blame, " ", l.MarkDown)
			}
			if got != tt.want {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}
