package podcheck

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

var t0 = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

const tick, minute = time.Nanosecond, time.Minute

func mustNew(t *testing.T, config fleet.PodChecks) *Checks {
	t.Helper()
	c, problems := New(config)
	if problems != nil {
		t.Fatal(problems)
	}
	return c
}

func warning(reason, message string) fleet.PodEvent {
	return fleet.PodEvent{Type: "Warning", Reason: reason, Message: message}
}

func waiting(reason string) Container { return Container{Name: "main", State: Waiting, Reason: reason} }

func placed(containers ...Container) Pod { return Pod{Node: "n", Created: t0, Containers: containers} }

func (p Pod) with(events ...fleet.PodEvent) Pod {
	p.Events = events
	return p
}

var pendingChecks = fleet.PendingChecks{
	DeadlineForNodeAssignment: 4 * minute, DeadlineForUpdates: 5 * minute, DeadlineForInitContainers: 6 * minute,
	Events: []fleet.EventCheck{
		{Type: "Warning", Regexp: "slow", GracePeriod: 20 * minute, Action: "Retry"},
		{Type: "Warning", Regexp: "pull", GracePeriod: 2 * minute, Action: "Fail", Name: "pull"},
		{Type: "Warning", Regexp: "benign", Inverse: true, GracePeriod: minute, Action: "Retry"},
	},
	ContainerStatuses: []fleet.WaitingCheck{
		{State: "Waiting", ReasonRegexp: "Invalid", Action: "Fail"},
		{State: "Waiting", ReasonRegexp: "BackOff", GracePeriod: 15 * minute, Action: "Retry"},
		{State: "Waiting", ReasonRegexp: "Creating", Inverse: true, GracePeriod: 3 * minute, Action: "Retry"},
	},
}

// Each pod waits until the tick before its limit, and names that limit as its Recheck.
func TestLimits(t *testing.T) {
	at := func(minutes time.Duration) time.Time { return t0.Add(minutes * minute) }
	fetching := Container{Name: "fetch", Init: true, State: Running, Started: at(3)}
	done := Container{Name: "first", Init: true, State: Terminated, Started: at(1), Finished: at(2)}
	const never = -1
	tests := []struct {
		name  string
		pod   Pod
		limit time.Duration
		want  Action
	}{
		{"an init container", placed(fetching), 9*minute + tick, Fail},
		{"from the first init container's start", placed(done, fetching), 7*minute + tick, Fail},
		{"a restarted init container", placed(Container{Init: true, State: Running, Started: at(3), RanBefore: true, StartedBefore: at(1)}), 7*minute + tick, Fail},
		{"an init container between restarts", placed(Container{Init: true, State: Terminated, ExitCode: 1, Started: at(1)}), 7*minute + tick, Fail},
		{"finished init containers", placed(done), never, Wait},
		{"init containers yet to start", placed(Container{Init: true, State: Waiting, Reason: "Creating"}), never, Wait},
		{"a sidecar", placed(Container{State: Running, Started: t0}), never, Wait},
		{"no node", Pod{Created: t0}.with(warning("FailedScheduling", "full")), 4*minute + tick, Retry},
		{"a silent node", placed(), 5*minute + tick, Retry},
		{"the scheduler's events are not checked meanwhile", placed().with(warning("FailedScheduling", "pull"), fleet.PodEvent{Reason: "Scheduled"}), 5*minute + tick, Retry},
		{"any other event is a sign of life", placed().with(fleet.PodEvent{Type: "Normal", Reason: "Pulling", Message: "pull"}), never, Wait},
		{"an event must exceed its grace", placed().with(warning("", "pull")), 2*minute + tick, Fail},
		{"an event takes its first check", placed().with(warning("", "slow pull")), 20*minute + tick, Retry},
		{"an inverse event check", placed().with(warning("", "odd")), minute + tick, Retry},
		{"spared by an inverse event check", placed().with(warning("", "benign")), never, Wait},
		{"a container need only reach its grace", placed(waiting("Odd")), 3 * minute, Retry},
		{"no grace", placed(waiting("InvalidImageName")), 0, Fail},
		{"a container takes its first check", placed(waiting("BackOff")), 15 * minute, Retry},
		{"spared by an inverse container check", placed(waiting("Creating")), never, Wait},
		{"the earliest limit", placed(waiting("BackOff")).with(warning("", "slow"), warning("", "pull")), 2*minute + tick, Fail},
		{"from a transition", Pod{Node: "n", Created: t0, Transitioned: at(2)}, 7*minute + tick, Retry},
		{"from a running container's start", placed(waiting("Odd"), Container{State: Running, Started: at(4)}), 7 * minute, Retry},
		{"from a container's finish", placed(waiting("Odd"), done), 5 * minute, Retry},
	}
	c := mustNew(t, fleet.PodChecks{Pending: pendingChecks})
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			limit := t0.Add(tt.limit)
			before := Verdict{Action: Wait, Recheck: limit}
			if tt.limit == never {
				limit, before.Recheck = at(1000), time.Time{}
			}
			for _, now := range []time.Time{t0.Add(-tick), limit.Add(-tick)} {
				if got := c.Pending(tt.pod, now); got != before {
					t.Errorf("at %v: %+v, want %+v", now, got, before)
				}
			}
			if got := c.Pending(tt.pod, limit); got.Action != tt.want || !got.Recheck.IsZero() {
				t.Errorf("at the limit: %+v, want %s", got, tt.want)
			}
		})
	}

	off := pendingChecks
	off.DeadlineForInitContainers = 0
	if got := mustNew(t, fleet.PodChecks{Pending: off}).Pending(placed(fetching), at(1000)); got != (Verdict{Action: Wait}) {
		t.Errorf("with no deadline for init containers: %+v", got)
	}
}

func TestVerdicts(t *testing.T) {
	const fail, retry = "Unable to start pod - encountered an unrecoverable problem.\n", "Unable to start pod.\n"
	tests := []struct {
		name string
		pod  Pod
		want Verdict
	}{
		{"init containers come first", Pod{Created: t0, Containers: []Container{{Name: "fetch", Init: true, State: Running, Started: t0}}},
			Verdict{Action: Fail, Message: fail + "Init containers did not finish within 6m: fetch"}},
		{"no node comes before events", Pod{Created: t0}.with(warning("", "pull")),
			Verdict{Action: Retry, NoNode: true, Message: retry + "Pod was given no node within 4m"}},
		{"silence", placed(), Verdict{Action: Retry, Message: retry + "Pod had no status or event from a node within 5m"}},
		{"the strongest wins, and events are told first and once", placed(waiting("Odd")).with(warning("", "pull"), warning("", "odd"), warning("", "pull")),
			Verdict{Action: Fail, Message: fail + "Matched check: \"pull\"\npull\nMatched check: \"check-2\"\nodd\nMatched check: \"check-2\"\nContainer main is waiting because Odd"}},
		{"a container outweighs an event", placed(waiting("Invalid")).with(warning("", "odd")),
			Verdict{Action: Fail, Message: fail + "Matched check: \"check-2\"\nodd\nMatched check: \"check-0\"\nContainer main is waiting because Invalid"}},
		{"Retry outweighs waiting", placed(waiting("BackOff")).with(warning("", "odd")), Verdict{Action: Retry, Message: retry + "Matched check: \"check-2\"\nodd"}},
	}
	c := mustNew(t, fleet.PodChecks{Pending: pendingChecks})
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if diff := cmp.Diff(tt.want, c.Pending(tt.pod, t0.Add(10*minute))); diff != "" {
				t.Errorf("verdict (-want +got):\n%s", diff)
			}
		})
	}
}

func TestNoRoom(t *testing.T) {
	c := mustNew(t, fleet.PodChecks{Pending: pendingChecks})
	for message, want := range map[string]bool{
		"0/1 nodes are available: 1 Insufficient nvidia.com/gpu.":                                   true,
		"0/3 nodes are available: 1 Too many pods, 2 node(s) had untolerated taint {a: b}.":         true,
		"0/2 nodes are available: 2 node(s) didn't match Pod's node affinity/selector.":             false,
		"0/1 nodes are available: 1 node(s) didn't have free ports. preemption: 1 Insufficient cpu": false,
		"no nodes available to schedule pods":                                                       false,
	} {
		old := warning("FailedScheduling", "1 Insufficient cpu")
		for _, p := range []Pod{Pod{Created: t0, Unschedulable: message}.with(old), Pod{Created: t0}.with(old, warning("FailedScheduling", message))} {
			if got := c.Pending(p, t0.Add(time.Hour)); !got.NoNode || got.NoRoom != want {
				t.Errorf("%+v, want NoRoom = %v", got, want)
			}
		}
	}
}

func TestFailed(t *testing.T) {
	c := mustNew(t, fleet.PodChecks{Failed: fleet.FailedChecks{
		Events:            []fleet.FailedEventCheck{{Type: "Warning", Reason: "Admission", Regexp: "gpu"}, {Type: "Normal", Regexp: "^$"}},
		PodStatuses:       []fleet.FailedStatusCheck{{Reason: "OutOfcpu", Regexp: "^$"}, {Regexp: "rejected"}},
		ContainerStatuses: []fleet.FailedContainerCheck{{ContainerNameRegexp: "^fetch$", MessageRegexp: "^$|timeout"}},
	}})
	ended := func(name string, code int, message string) Pod {
		return placed(Container{Name: name, State: Terminated, ExitCode: code, Reason: "Error", Message: message})
	}
	rejected := func(containers ...Container) Pod { return Pod{Message: "rejected", Containers: containers} }
	gpu := warning("Admission", "no gpu")
	tests := []struct {
		name        string
		pod         Pod
		check, what string
	}{
		{"events come first", rejected().with(gpu), "events[0]", "no gpu"},
		{"another reason", Pod{}.with(warning("Other", "no gpu")), "", ""},
		{"another type", Pod{}.with(warning("Admission", "")), "", ""},
		{"any reason, and no text", Pod{}.with(fleet.PodEvent{Type: "Normal", Reason: "Any"}), "events[1]", ""},
		{"a status by reason", Pod{Reason: "OutOfcpu"}, "podStatuses[0]", ""},
		{"a waiting container has not started", rejected(waiting("Creating")), "podStatuses[1]", "rejected"},
		{"a running one has", rejected(Container{State: Running}).with(gpu), "", ""},
		{"so has one with a last state", rejected(Container{State: Waiting, RanBefore: true}), "", ""},
		{"so has an init container", rejected(Container{Init: true, State: Terminated}), "", ""},
		{"a failed container", ended("fetch", 1, "timeout"), "containerStatuses[0]", "Container fetch failed with exit code 1 because Error: timeout"},
		{"with no message", ended("fetch", -1, ""), "containerStatuses[0]", "Container fetch failed with exit code -1 because Error"},
		{"one that succeeded", ended("fetch", 0, "timeout"), "", ""},
		{"another name", ended("main", 1, "timeout"), "", ""},
		{"another message", ended("fetch", 1, "denied"), "", ""},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			want := ""
			if tt.check != "" {
				want = `Matched check: "failedPodChecks.` + tt.check + "\"\n" + tt.what
			}
			if retry, got := c.Failed(tt.pod); retry != (want != "") || got != want {
				t.Errorf("Failed() = %v, %q, want %q", retry, got, want)
			}
		})
	}
}

func TestProblems(t *testing.T) {
	c, problems := New(fleet.PodChecks{
		Pending: fleet.PendingChecks{
			DeadlineForUpdates: -1,
			Events:             []fleet.EventCheck{{Regexp: "(", Type: "warning", GracePeriod: -1, Action: "Wait"}},
			ContainerStatuses:  []fleet.WaitingCheck{{State: "Running", ReasonRegexp: "["}},
		},
		Failed: fleet.FailedChecks{
			Events:            []fleet.FailedEventCheck{{Regexp: "("}},
			PodStatuses:       []fleet.FailedStatusCheck{{}, {Regexp: "("}},
			ContainerStatuses: []fleet.FailedContainerCheck{{ContainerNameRegexp: "*", MessageRegexp: "("}},
		},
	})
	var got []string
	for _, p := range problems {
		got = append(got, p.Field)
	}
	want := []string{
		"pendingPodChecks.deadlineForUpdates",
		"pendingPodChecks.events[0].regexp", "pendingPodChecks.events[0].type", "pendingPodChecks.events[0].gracePeriod", "pendingPodChecks.events[0].action",
		"pendingPodChecks.containerStatuses[0].state", "pendingPodChecks.containerStatuses[0].reasonRegexp", "pendingPodChecks.containerStatuses[0].action",
		"failedPodChecks.events[0].regexp", "failedPodChecks.events[0].type", "failedPodChecks.podStatuses[1].regexp",
		"failedPodChecks.containerStatuses[0].containerNameRegexp", "failedPodChecks.containerStatuses[0].messageRegexp",
	}
	if diff := cmp.Diff(want, got); diff != "" || c != nil {
		t.Errorf("checks = %v, and fields (-want +got):\n%s", c, diff)
	}
}
