package retry

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

func TestDecide(t *testing.T) {
	const gi = fleet.GiB
	policy := Policy{Limit: 3, Default: Fail, Backoff: Backoff{time.Second, 3 * time.Second}, Rules: []Rule{
		{Action: Fail, Category: "gpu", Subcategory: "fatal", Avoid: true},
		{Action: Retry, Category: "gpu", Avoid: true},
		{Action: Retry, Category: "oom", Subcategory: "slow", Memory: Growth{Static: gi, Max: 4 * gi}},
		{Action: Retry, Category: "oom", Memory: Growth{Factor: 1.5}},
		{Action: Retry, Category: "internal", Avoid: true, Memory: Growth{Factor: 2, Max: 2 * gi}},
		{Action: Retry, Category: "preemption", Avoid: true},
	}}
	type outcome struct {
		Retry, Ruled, Avoid bool
		Memory              fleet.Bytes
		Delay               time.Duration
	}
	failure := func(category, subcategory string, retries int, memory fleet.Bytes) Failure {
		return Failure{fleet.Label{Category: category, Subcategory: subcategory}, retries, fleet.Resources{CPU: fleet.Core, Memory: memory}, gi}
	}
	tests := []struct {
		name       string
		byDefault  Action
		maxRetries int
		failure    Failure
		want       outcome
		reason     string
	}{
		{"the first match decides", Retry, 5, failure("gpu", "fatal", 0, gi), outcome{Ruled: true, Memory: gi}, "rule 0 says Fail"},
		{"no subcategory matches any", Fail, 5, failure("gpu", "xid", 0, gi), outcome{true, true, true, gi, time.Second}, "rule 1 says Retry (1/3)"},
		{"preemption needs no retry left", Fail, 3, failure("preemption", "urgency", 3, gi), outcome{true, true, false, gi, 3 * time.Second}, "rule 5 says Retry"},
		{"unless the site allows none", Fail, 0, failure("preemption", "urgency", 0, gi), outcome{Ruled: true, Memory: gi}, "global max retries exceeded (0/0)"},
		{"case counts", Fail, 5, failure("GPU", "", 0, gi), outcome{Memory: gi}, "no rule matched, and the default action is Fail"},
		{"a default retry changes nothing", Retry, 2, failure("crash", "", 1, gi), outcome{Retry: true, Memory: gi, Delay: 2 * time.Second},
			"no rule matched, and the default action is Retry (2/2)"},
		{"the last retry, at the longest pause", Fail, 5, failure("gpu", "", 2, gi), outcome{true, true, true, gi, 3 * time.Second}, "rule 1 says Retry (3/3)"},
		{"the policy's limit", Fail, 5, failure("gpu", "", 3, gi), outcome{Ruled: true, Memory: gi}, "policy retry limit exceeded (3/3)"},
		{"a Fail comes before the policy's limit", Fail, 5, failure("gpu", "fatal", 3, gi), outcome{Ruled: true, Memory: gi}, "rule 0 says Fail"},
		{"the site's limit comes first", Fail, 3, failure("gpu", "fatal", 3, gi), outcome{Ruled: true, Memory: gi}, "global max retries exceeded (3/3)"},
		{"the site stops all retries", Retry, 0, failure("crash", "", 0, gi), outcome{Memory: gi}, "global max retries exceeded (0/0)"},

		{"a factor compounds", Fail, 5, failure("oom", "", 0, 2*gi), outcome{true, true, false, 3 * gi, time.Second}, "rule 3 says Retry (1/3)"},
		{"a static amount", Fail, 5, failure("oom", "slow", 0, gi), outcome{true, true, false, 2 * gi, time.Second}, "rule 2 says Retry (1/3)"},
		{"growth stops at the ceiling", Fail, 5, failure("oom", "slow", 0, 7*gi/2), outcome{true, true, false, 4 * gi, time.Second}, "rule 2 says Retry (1/3)"},
		{"a failure at the ceiling is final", Fail, 5, failure("oom", "slow", 1, 4*gi), outcome{Ruled: true, Memory: 4 * gi}, "memory ceiling reached at 4Gi"},
		{"a ceiling never lowers memory", Fail, 5, failure("oom", "slow", 0, 6*gi), outcome{Ruled: true, Memory: 6 * gi}, "memory ceiling reached at 6Gi"},
		{"the default ceiling", Fail, 5, failure("oom", "", 0, 6*gi), outcome{true, true, false, 8 * gi, time.Second}, "rule 3 says Retry (1/3)"},
		{"at the default ceiling", Fail, 5, failure("oom", "", 1, 8*gi), outcome{Ruled: true, Memory: 8 * gi}, "memory ceiling reached at 8Gi"},
		{"no memory to raise", Fail, 5, failure("oom", "slow", 0, 0), outcome{true, true, false, 0, time.Second}, "rule 2 says Retry (1/3)"},
		{"raised memory is kept", Fail, 5, failure("gpu", "", 0, 8*gi), outcome{true, true, true, 8 * gi, time.Second}, "rule 1 says Retry (1/3)"},
		{"an expired lease changes nothing", Fail, 5, failure("internal", "lease-expired", 0, 2*gi), outcome{true, true, false, 2 * gi, time.Second}, "rule 4 says Retry (1/3)"},
		{"other internal failures do", Fail, 5, failure("internal", "pod-missing", 0, gi), outcome{true, true, true, 2 * gi, time.Second}, "rule 4 says Retry (1/3)"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			policy.Default = tt.byDefault
			want := Decision{tt.want.Retry, tt.want.Ruled, tt.reason, fleet.Resources{CPU: fleet.Core, Memory: tt.want.Memory}, tt.want.Avoid, tt.want.Delay, denialOf(tt.reason)}
			if diff := cmp.Diff(want, Decide(policy, tt.maxRetries, tt.failure)); diff != "" {
				t.Errorf("decision (-want +got):\n%s", diff)
			}
		})
	}
}

// However a task keeps failing, each retry has more memory and no shorter a pause, both stay in bounds, and it ends.
func TestRetriesAreBounded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.Int64Range(int64(fleet.MiB), 1<<56)
		growth := Growth{Factor: rapid.Float64Range(math.Nextafter(1, 2), 1000).Draw(t, "factor")}
		if rapid.Bool().Draw(t, "static") {
			growth = Growth{Static: fleet.Bytes(size.Draw(t, "step"))}
		}
		asked := fleet.Bytes(size.Draw(t, "asked"))
		ceiling := DefaultCeiling * asked
		if rapid.Bool().Draw(t, "stated") {
			ceiling = fleet.Bytes(size.Draw(t, "max"))
			growth.Max = ceiling
		}
		longest := rapid.Int64Min(0).Draw(t, "longest")
		p := Policy{
			Limit:   rapid.IntRange(0, 100).Draw(t, "limit"),
			Rules:   []Rule{{Action: Retry, Category: "oom", Memory: growth}},
			Backoff: Backoff{time.Duration(rapid.Int64Range(0, longest).Draw(t, "initial")), time.Duration(longest)},
		}
		f := Failure{Label: fleet.Label{Category: "oom"}, Request: fleet.Resources{Memory: asked}, Asked: asked}
		for pause := p.Backoff.Initial; ; f.Retries++ {
			d := Decide(p, 80, f)
			if !d.Retry {
				return
			}
			if f.Retries >= min(p.Limit, 80) || d.Request.Memory <= f.Request.Memory || d.Request.Memory > ceiling || d.Delay < pause || d.Delay > p.Backoff.Max {
				t.Fatalf("after %+v: %#v", f, d)
			}
			f.Request, pause = d.Request, d.Delay
		}
	})
}

func TestFinalMessage(t *testing.T) {
	d := Decision{Reason: "rule 0 says Fail"}
	for _, tt := range []struct {
		label         fleet.Label
		message, want string
	}{
		{fleet.Label{Category: "oom"}, "killed", "Retry policy: rule 0 says Fail\n\nkilled"},
		{fleet.PodMissing.Label(), "", "Retry policy: rule 0 says Fail"},
		{fleet.LeaseExpired.Label(), "silent", "Lease expired and not retried by policy: rule 0 says Fail\n\nsilent"},
	} {
		if got := FinalMessage(Failure{Label: tt.label}, d, tt.message); got != tt.want {
			t.Errorf("got %q, want %q", got, tt.want)
		}
	}
}

// denialOf returns the word that must go with a reason.
func denialOf(reason string) Denial {
	for words, denial := range map[string]Denial{
		"says Fail": ByRule, "action is Fail": ByDefault, "policy retry limit": PolicyLimit, "global max": GlobalLimit, "memory ceiling": MemoryCeiling,
	} {
		if strings.Contains(reason, words) {
			return denial
		}
	}
	return ""
}
