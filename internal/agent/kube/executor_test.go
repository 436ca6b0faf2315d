package kube

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttest "k8s.io/client-go/testing"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

func TestAPodThatOutlivesItsDeadline(t *testing.T) {
	b := newBench(t).start()
	b.launch("a")
	b.change("a", func(p *core.Pod) { running()(p); p.Status.StartTime = new(meta.NewTime(time.Now().Add(-time.Hour))) })
	if o := b.outcome("a"); o.Internal != fleet.ActiveDeadline || o.Member != "n1" || o.Pod != "jobs/ostler-a" {
		t.Errorf("%+v", o)
	}
	b.Apply(link.Orders{Ack: []link.Ack{{Run: "a", Action: fleet.Retain}}})
	b.until("its pod is deleted, whatever the action", func() bool { return b.pod("a") == nil })
}

func TestAPodThatDoesNotStart(t *testing.T) {
	b := newBench(t).linger().start()
	for _, tt := range []struct {
		run, reason string
		starts      bool
		returned    fleet.Return
		internal    fleet.Internal
	}{
		{"fail", "InvalidImageName", false, "", ""},
		{"retry", "ImagePullBackOff", false, fleet.Unstarted, ""},
		{"late", "ImagePullBackOff", true, "", fleet.IssueHandlerError},
	} {
		b.launch(tt.run)
		b.change(tt.run, waiting(tt.reason))
		b.until("it is being deleted", func() bool { return b.pod(tt.run).DeletionTimestamp != nil })
		if tt.starts {
			b.change(tt.run, running())
			b.until("that is seen", func() bool {
				b.mu.Lock()
				defer b.mu.Unlock()
				return b.role.(*executor).runs[tt.run].pod.Status.Phase == core.PodRunning
			})
		}
		b.remove(tt.run)
		if o := b.outcome(tt.run); o.State() != fleet.Failed || o.Returned != tt.returned || o.Internal != tt.internal || !strings.Contains(o.Evidence.Message, tt.reason) {
			t.Errorf("%s: %+v", tt.run, o)
		}
	}
}

func TestARestartStartsNoPodTwice(t *testing.T) {
	b := newBench(t).start()
	for _, run := range []string{"ends", "vanishes", "lives"} {
		b.launch(run)
	}
	b.halt()
	b.change("ends", exited(3))
	b.remove("vanishes")
	b.start()
	for _, run := range []string{"ends", "vanishes", "lives"} {
		b.order(run)
	}
	if o := b.outcome("ends"); o.Evidence.Containers[0].ExitCode != 3 || string(o.Evidence.Output) != "fake logs" {
		t.Errorf("%+v", o)
	}
	if o := b.outcome("vanishes"); o.Internal != fleet.PodMissing {
		t.Errorf("%+v", o)
	}
	b.change("lives", exited(0))
	if o := b.outcome("lives"); o.State() != fleet.Succeeded || b.calls("create") != 3 {
		t.Errorf("%+v, after %d pods were asked for", o, b.calls("create"))
	}
	b.remove("lives")
	if out := b.Read(t.Context(), link.Read{Run: "lives"}); !out.Done || len(out.Pieces) != 1 || string(out.Pieces[0].Data) != "fake logs" {
		t.Errorf("its log has gone with its pod: %+v", out)
	}
}

func TestACreationWhoseAnswerIsLost(t *testing.T) {
	b := newBench(t)
	var asked atomic.Int32
	b.api.PrependReactor("create", "pods", func(a clienttest.Action) (bool, runtime.Object, error) {
		pod := a.(clienttest.CreateAction).GetObject().(*core.Pod)
		if pod.CreationTimestamp = meta.Now(); asked.Add(1) > 1 { // the first never arrives, and the second does
			_ = b.objects.Create(pods, pod, "jobs")
		}
		return true, nil, errors.New("connection reset")
	})
	b.start().launch("a")
	b.change("a", exited(0))
	if o := b.outcome("a"); o.State() != fleet.Succeeded || asked.Load() != 2 {
		t.Errorf("%+v, after %d requests", o, asked.Load())
	}
}

func TestAStoppedRun(t *testing.T) {
	b := newBench(t).start()
	b.launch("live")
	b.Apply(link.Orders{Stop: []link.Stop{{Run: "live", Keeper: b.id}, {Run: "unknown", Keeper: b.id}}})
	b.order("unknown")
	if live, unknown := b.outcome("live"), b.outcome("unknown"); !live.Stopped || !unknown.Stopped || b.pod("live") != nil || b.calls("create") != 1 {
		t.Errorf("%+v and %+v", live, unknown)
	}
}

func TestEndedPodsAreKeptWithinBounds(t *testing.T) {
	b := newBench(t).start()
	end := func(run string, action fleet.Action) {
		b.launch(run)
		b.change(run, exited(1))
		b.outcome(run)
		b.Apply(link.Orders{Ack: []link.Ack{{Run: run, Action: action}}})
	}
	end("deleted", fleet.Delete)
	b.until("Delete has taken it", func() bool { b.mu.Lock(); defer b.mu.Unlock(); return b.role.(*executor).runs["deleted"] == nil })
	for _, run := range []string{"oldest", "older", "newest"} {
		end(run, fleet.Retain)
	}
	b.until("maxTerminatedPods has taken the oldest", func() bool { return b.pod("oldest") == nil })
	if b.pod("deleted") != nil || b.pod("older") == nil || b.pod("newest") == nil {
		t.Error("the wrong pods are kept")
	}
	shorter := b.settings
	shorter.Kubernetes.FailedPodExpiry, shorter.Kubernetes.MinimumPodAge = 0, 0
	b.Apply(link.Orders{Settings: &shorter})
	b.until("the rest have expired", func() bool { return b.pod("older") == nil && b.pod("newest") == nil })
}
