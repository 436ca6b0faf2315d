package config

import (
	"net/netip"
	"os"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/ostler-fleet/ostler/internal/evidence/ansible"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/policy/blame"
	"github.com/ostler-fleet/ostler/internal/policy/retry"
)

func mustSite(t testing.TB, text string) *Site {
	t.Helper()
	site, err := ParseSite("f", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return site
}

func TestSettings(t *testing.T) {
	tests := []struct {
		name, text string
		change     func(*Site)
	}{
		{"an empty file", "", func(*Site) {}},
		{"the default text", defaultText, func(*Site) {}},
		{"empty sections", "nodes:\nerrorCategories:\n", func(*Site) {}},
		{"an Armada file with no categories", "application: {clusterId: a}\nkubernetes: {}", func(*Site) {}},
		{"documents add up", "runs: {killAfter: 0}\n---\nRuns: {STUCKAFTER: 1m}\nretention: {history: 1d, maxScratch: 3}", func(s *Site) {
			s.Agent.KillAfter, s.Agent.StuckAfter, s.KeepHistory, s.Agent.MaxScratch = 0, time.Minute, day, 3
		}},
		{"priority classes are added", "sharing: {priorityClasses: [{name: default, preemptible: true}, {name: nightly, priority: -5}]}", func(s *Site) {
			all := s.Sharing.PriorityClasses
			s.Sharing.PriorityClasses = []fleet.PriorityClass{{Name: "default", Preemptible: true}, {Name: "nightly", Priority: -5}, all[0], all[2], all[3]}
		}},
		{"defaults give way", "nodes: {gracePeriod: 2s}\nruns: {maxOutput: 4Ki}", func(s *Site) {
			s.GracePeriod, s.Heartbeat, s.Agent.MaxOutput, s.Agent.Tail = 2*time.Second, time.Second, 4*fleet.KiB, 2*fleet.KiB
		}},
		{"blame", "blame: {mode: observe, threshold: 9.5, window: 1d, coolDown: 2s, relapses: 0, brake: {nodes: 1, percent: 5}}", func(s *Site) {
			s.Blame = Blame{true, blame.Settings{Threshold: 9.5, Window: day}, blame.Brake{Nodes: 1, Percent: 5}, blame.Probation{CoolDown: 2 * time.Second}}
		}},
		{"retry", "retry: {enabled: false, secondOpinions: no, patience: 1s, maxRetries: 0, defaultPolicy: mine}", func(s *Site) {
			s.Retry = Retry{SecondOpinions: retry.Never, NodeCategories: s.Retry.NodeCategories, Patience: time.Second, DefaultPolicy: "mine"}
		}},
		{"Armada's scheduler", "cyclePeriod: 1s\nscheduling: {maxRetries: 3, retryPolicy: {enabled: true, globalMaxRetries: 9, defaultPolicyName: mine}}", func(s *Site) {
			s.Retry.MaxRetries, s.Retry.DefaultPolicy = 9, "mine"
		}},
		{"every second opinion", "retry: {secondOpinions: yes}", func(s *Site) { s.Retry.SecondOpinions = retry.Always }},
		{"no second opinion", "retry: {secondOpinions: False}", func(s *Site) { s.Retry.SecondOpinions = retry.Never }},
		{"health", "health: {command: [nhc, -a], interval: 1m, timeout: 1s}", func(s *Site) {
			s.Agent.Health = link.HealthCheck{Command: []string{"nhc", "-a"}, Interval: time.Minute, Timeout: time.Second}
		}},
		{"beside Armada's keys", "application: {errorCategories: {}}\nretention: {scratch: 2h, output: 1h}", func(s *Site) {
			s.Builtin, s.Agent.KeepScratch, s.Agent.KeepOutput = false, 2*time.Hour, time.Hour
		}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			want := &Site{Builtin: true, GracePeriod: 5 * time.Minute, Heartbeat: 5 * time.Second, KeepHistory: 90 * day, Agent: link.Settings{
				KillAfter: 5 * time.Second, StuckAfter: 30 * time.Second, MaxOutput: 16 * fleet.MiB, MaxAttachedOutput: fleet.GiB, Tail: 8 * fleet.KiB,
				KeepScratch: time.Hour, MaxScratch: 1000, MaxLeftovers: 10 * fleet.GiB, KeepOutput: 7 * day,
				Health: link.HealthCheck{Command: []string{}, Interval: 5 * time.Minute, Timeout: 30 * time.Second},
				Ports:  link.PortRange{First: 20000, Last: 29999},
				Files:  link.Files{FileLimits: fleet.FileLimits{MaxInput: fleet.GiB, MaxOutput: fleet.GiB, MaxEntries: 100_000}, Cache: 10 * fleet.GiB, HelperImage: "busybox:1.37"},
			}}
			want.Blame = Blame{
				Ledger:    blame.Settings{Threshold: 12, Window: 7 * day},
				Brake:     blame.Brake{Nodes: 2, Percent: 20},
				Probation: blame.Probation{CoolDown: time.Minute, Relapses: 6},
			}
			want.Retry = Retry{Enabled: true, SecondOpinions: retry.WhenSuspected, NodeCategories: retry.Categories{"gpu_lost", "disk_full", "io_error", "node_memory", "node", "admission"}, Patience: 30 * time.Second, MaxRetries: 5}
			want.Lab = Lab{
				Patterns: map[string]ansible.Patterns{}, Reimage: map[string]Reimage{},
				ReimageFailures: 10, ReimageAttempts: 10, Keep: day, MaxArchive: 32 * fleet.MiB, PowerTimeout: 2 * time.Minute,
			}
			want.VMs = VMs{Accelerator: "auto", CPURatio: 4, StopAfter: time.Minute, StepTimeout: time.Hour, ReclaimAfter: day}
			want.Leases.Notice = 30 * time.Minute
			want.Sharing = Sharing{ReserveAfter: 10 * time.Second, PreemptAfter: 5 * time.Second, PriorityClasses: []fleet.PriorityClass{
				{Name: "urgent", Priority: 100}, {Name: "default"}, {Name: "preemptible", Preemptible: true}, {Name: "background", Priority: -100, Preemptible: true},
			}}
			tt.change(want)
			if diff := cmp.Diff(want, mustSite(t, tt.text), cmpopts.IgnoreFields(Site{}, "Classifier", "Kubernetes", "Agent.Kubernetes"), cmpopts.EquateComparable(netip.Addr{}, netip.Prefix{})); diff != "" {
				t.Errorf("site (-want +got):\n%s", diff)
			}
		})
	}
}

func TestShapes(t *testing.T) {
	const section = "errorCategories: {categories: [{name: mine, rules: [{onExitCodes: {operator: In, values: [1]}}]}]}"
	const executor = "apiVersion: install.armadaproject.io/v1alpha1\nkind: Executor\nmetadata: {name: e}\n" +
		"spec: {image: {tag: x}, applicationConfig: {application: {pool: a, " + section + "}}}"
	for name, text := range map[string]string{
		"our own":               section,
		"bare":                  "metric: {port: 9001}\napplication: {" + section + "}",
		"Helm values":           "replicas: 1\nnodeSelector: {}\napplicationConfig: {httpPort: 1, application: {" + section + "}}",
		"an Executor":           executor,
		"among other resources": "{apiVersion: v1, kind: Lookout, spec: {replicas: 1}}\n---\n" + executor,
		"as loosely as Armada":  `APPLICATION: {errorcategories: {enabled: "true", defaultCategory: ~, Categories: {name: mine, rules: {onexitcodes: {operator: In, values: "1"}}}}}`,
	} {
		t.Run(name, func(t *testing.T) {
			site := mustSite(t, text)
			if got := site.Classifier.Classify(exited(1)).Category; got != "mine" || site.Builtin {
				t.Errorf("category = %q and Builtin = %v, want the file's own category", got, site.Builtin)
			}
		})
	}
}

func TestSiteMistakes(t *testing.T) {
	const rule = "errorCategories:\n  categories:\n  - name: a\n    rules:\n    - "
	tests := []struct {
		name, text string
		want       []string
	}{
		{"a misspelt section", "errorCategorys: {}\nretension: {}\ncolour: red", []string{
			`f:1: unknown key "errorCategorys"; did you mean "errorCategories"?`, `did you mean "retention"?`, `f:3: unknown key "colour"`}},
		{"a misspelt wrapper", "metric: {}\naplication: {errorCategories: {enabld: true}}", []string{`did you mean "application"?`, `did you mean "enabled"?`}},
		{"misspelt further in", "spec:\n  applicationConfg:\n    application:\n      error_categories: {}", []string{"f:2: unknown key", "f:4: unknown key"}},
		{"a misspelt section beside Armada's keys", "application: {}\nnode: {}", []string{`did you mean "nodes"?`}},
		{"a wrapper is missing", "spec:\n  application:\n    errorCategories: {}", []string{"f:3: errorCategories is in a place where it would be ignored"}},
		{"indented too little", "application:\n  errorCategories:\n  categories: []", []string{"f:3: categories is outside errorCategories"}},
		{"a wrapper with no keys", "application: armada", []string{"f:1: application must be a mapping"}},
		{"a job file", "kind: Job\ncommand: [a]", []string{`f:1: a document of kind "Job" is not a site file`}},
		{"a pod", "apiVersion: v1\nkind: Pod\nspec: {}", []string{`f:2: a document of kind "Pod" is not a site file`}},
		{"a list", "- name: oom", []string{"f:1: a site file must be a mapping, not a list"}},
		{"a setting twice", "nodes: {heartbeat: 1s}\n---\nnodes: {heartbeat: 2s}", []string{"f:3: nodes.heartbeat is already set on line 1"}},
		{"categories twice", "errorCategories: {categories: []}\napplication: {errorCategories: {categories: []}}", []string{"f:2: errorCategories.categories is already set"}},
		{"twice but for case", "nodes: {}\nNodes: {}", []string{`f:2: duplicate key "Nodes"`}},
		{"no unit", "nodes: {gracePeriod: 30}\nruns: {maxOutput: lots}", []string{`nodes.gracePeriod must be a duration, not "30"`, "runs.maxOutput must be a size"}},
		{"out of range", "nodes: {heartbeat: 1ms}\nruns: {outputTail: 1Mi}\nretention: {maxScratch: -1}", []string{
			"f:1: nodes.heartbeat must be from 50ms to 1h", "f:2: runs.outputTail must be from 0 to 64Ki", "f:3: retention.maxScratch must be from 0"}},
		{"more than half", "runs:\n  maxOutput: 4Ki\n  outputTail: 1Mi", []string{"f:3: runs.outputTail must be at most half of runs.maxOutput, which is 4Ki"}},
		{"blame", "blame:\n  mode: Observe\n  threshold: NaN\n  brake: {percent: 20%}\n  relapses: -1", []string{
			`f:2: blame.mode must be enforce or observe, not "Observe"`, "f:3: blame.threshold must be from 1 to 1000",
			"f:4: blame.brake.percent must be a whole number", "f:5: blame.relapses must be from 0"}},
		{"retry", "retry:\n  patience: 0\n  defaultPolicy: My Policy", []string{"f:2: retry.patience must be from 10ms", `f:3: "My Policy" cannot name a retry policy`}},
		{"Armada's retry settings", "scheduling:\n  retryPolicy:\n    globalMaxRetries: -1\n    defaultPolicyNam: a", []string{
			"f:3: retry.maxRetries must be from 0", `f:4: unknown key "defaultPolicyNam" in scheduling.retryPolicy; did you mean "defaultPolicyName"?`}},
		{"a limit under both names", "retry: {maxRetries: 1}\nscheduling: {retryPolicy: {globalMaxRetries: 2}}", []string{"f:2: retry.maxRetries is already set on line 1"}},
		{"a check as a line of shell", "health: {command: nhc -a}", []string{"[nhc, -a], or give the text to a shell"}},
		{"a check with no program", "health: {command: [''], interval: 1ms}", []string{"health.command names no program", "health.interval must be from 1s"}},
		{"markDown against blame", rule + "onExitCodes: {operator: In, values: [1]}\n      markDown: true\n      blame: job", []string{
			`f:7: category "a" rule 0: markDown blames the node, but blame is job`}},
		{"the other matcher's key", rule + "onPodError: {regexp: x}", []string{`f:5: unknown key "regexp" in onPodError; the keys here are pattern`}},
		{"a misspelt matcher is one mistake", rule + "onCondition: [Evicted]", []string{`did you mean "onConditions"?`}},
		{"a wrong type is one mistake", rule + "onExitCodes: 1\n    - oom\n    - onConditions: [[a]]", []string{
			"f:5: onExitCodes must be a mapping", "f:6: rules[1] must be a mapping", "f:7: onConditions[0] must be text"}},
		{"each on its own line", rule + "onSignals:\n      - SEGV\n      - SEGFAULT\n      blame: me\n  - name: a", []string{
			`f:7: category "a" rule 0: unknown signal "SEGFAULT"`, "f:8: category \"a\" rule 0: blame must", "f:9: duplicate category", "f:9: category \"a\": it has no rules"}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			_, err := ParseSite("f", []byte(tt.text))
			checkMistakes(t, err, tt.want...)
		})
	}
}

func TestExampleSite(t *testing.T) {
	text, err := os.ReadFile("../../examples/site.yaml")
	if err != nil {
		t.Fatal(err)
	}
	if mustSite(t, string(text)).Builtin {
		t.Error("the example's own categories are not in force")
	}
}

func FuzzParseSite(f *testing.F) {
	f.Add("nodes: {gracePeriod: 1s}\n---\nruns: {maxOutput: 2Ki}")
	f.Add("spec: {applicationConfig: {application: {errorCategories: {categories: [&a {name: a, rules: [{onOutput: {pattern: x}}]}, {<<: *a, name: b}]}}}}")
	f.Fuzz(func(t *testing.T, text string) {
		site, err := ParseSite("f", []byte(text))
		checkUsable(t, err)
		if err != nil {
			return
		}
		if l := site.Classifier.Classify(exited(1)); l.Action != fleet.Retain && l.Action != fleet.Delete {
			t.Errorf("action = %q", l.Action)
		}
		if site.Heartbeat <= 0 || site.Heartbeat > site.GracePeriod/2 || site.Agent.Tail > site.Agent.MaxOutput/2 {
			t.Errorf("settings out of bounds: %+v", site)
		}
	})
}
