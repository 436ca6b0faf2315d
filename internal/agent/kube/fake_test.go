package kube

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/kubernetes/typed/core/v1/fake"
	clienttest "k8s.io/client-go/testing"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

var pods = core.SchemeGroupVersion.WithResource("pods")

type fakeClient struct{ *fake.FakeCoreV1 }

func (c fakeClient) Nodes() Resource[*core.Node, *core.NodeList] { return c.FakeCoreV1.Nodes() }

func (c fakeClient) Pods(namespace string) Resource[*core.Pod, *core.PodList] {
	return c.FakeCoreV1.Pods(namespace)
}

func (c fakeClient) Events(namespace string) Resource[*core.Event, *core.EventList] {
	return c.FakeCoreV1.Events(namespace)
}

func (c fakeClient) Secrets(namespace string) Resource[*core.Secret, *core.SecretList] {
	return c.FakeCoreV1.Secrets(namespace)
}

func (c fakeClient) Log(ctx context.Context, pod *core.Pod, opts *core.PodLogOptions) (io.ReadCloser, error) {
	return c.FakeCoreV1.Pods(pod.Namespace).GetLogs(pod.Name, opts).Stream(ctx)
}

func (fakeClient) Exec(context.Context, string, string, string, []string, io.Reader, io.Writer, io.Writer) error {
	return nil
}

func (fakeClient) IsWatchListSemanticsUnSupported() bool { return true }

// A bench is an executor on client-go's fake, with the test as its server and its kubelet.
type bench struct {
	*Cluster
	t        *testing.T
	dir      string
	api      *clienttest.Fake
	objects  clienttest.ObjectTracker
	settings link.Settings
	halt     func()

	editing  sync.Mutex // the fake checks no versions
	guard    sync.Mutex
	outcomes []fleet.Outcome
}

func newBench(t *testing.T) *bench {
	t.Parallel()
	b := &bench{t: t, dir: t.TempDir(), api: &clienttest.Fake{}, objects: clienttest.NewObjectTracker(scheme.Scheme, scheme.Codecs.UniversalDecoder())}
	b.settings = link.Settings{MaxOutput: fleet.MiB, Tail: fleet.KiB, KeepOutput: time.Hour, Kubernetes: link.Kubernetes{
		FailedPodExpiry: time.Hour, MinimumPodAge: time.Hour, MaxTerminatedPods: 2, StuckTerminatingPodExpiry: time.Minute, Checks: testChecks,
	}}
	b.api.AddReactor("create", "pods", func(a clienttest.Action) (bool, runtime.Object, error) {
		a.(clienttest.CreateAction).GetObject().(*core.Pod).CreationTimestamp = meta.Now()
		return false, nil, nil
	})
	b.api.AddReactor("*", "*", clienttest.ObjectReaction(b.objects))
	b.api.AddWatchReactor("*", func(a clienttest.Action) (bool, watch.Interface, error) {
		w, err := b.objects.Watch(a.GetResource(), a.GetNamespace())
		return true, w, err
	})
	t.Cleanup(func() { b.halt() })
	return b
}

var testChecks = fleet.PodChecks{Pending: fleet.PendingChecks{
	DeadlineForUpdates: time.Hour, DeadlineForNodeAssignment: time.Hour,
	ContainerStatuses: []fleet.WaitingCheck{{State: "Waiting", ReasonRegexp: "Invalid", Action: "Fail"}, {State: "Waiting", ReasonRegexp: "BackOff", Action: "Retry"}},
}}

func (b *bench) start() *bench {
	watches := b.calls("watch")
	var err error
	b.Cluster, err = Open(b.t.Context(), Config{Dir: b.dir, Name: "c", Role: fleet.Executor, Namespaces: []string{"jobs"}, Client: fakeClient{&fake.FakeCoreV1{Fake: b.api}}, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		b.t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	watching.Go(func() {
		_ = b.Watch(ctx, func(m link.FromAgent) {
			b.guard.Lock()
			defer b.guard.Unlock()
			if b.outcomes = append(b.outcomes, m.Outcomes...); m.Report != nil {
				b.outcomes = append(b.outcomes, m.Report.Keepers[0].Outcomes...)
			}
		})
	})
	b.halt = sync.OnceFunc(func() { cancel(); watching.Wait(); _ = b.Close() })
	b.until("it watches", func() bool { return b.calls("watch") > watches }) // the fake loses what comes before
	b.Apply(link.Orders{Settings: &b.settings})
	return b
}

func (b *bench) until(what string, holds func() bool) {
	b.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (b *bench) calls(verb string) int {
	return len(slices.DeleteFunc(b.api.Actions(), func(a clienttest.Action) bool { return !a.Matches(verb, "pods") }))
}

func (b *bench) order(run string) {
	b.Apply(link.Orders{Start: []link.Assignment{{Run: run, Keeper: b.id, Launch: fleet.Launch{Timeout: time.Minute, Pod: &fleet.PodLaunch{Image: "i"}}}}})
}

// launch starts a run, and waits until the executor has seen its pod on a node.
func (b *bench) launch(run string) {
	b.order(run)
	b.until("its pod is made", func() bool { return b.pod(run) != nil })
	b.change(run, func(p *core.Pod) { p.Spec.NodeName, p.Status.Phase = "n1", core.PodPending })
	b.until("its node is recorded", func() bool { b.mu.Lock(); defer b.mu.Unlock(); return b.role.(*executor).runs[run].Member != "" })
}

func (b *bench) pod(run string) *core.Pod {
	object, _ := b.objects.Get(pods, "jobs", podName(run))
	pod, _ := object.(*core.Pod)
	return pod
}

func (b *bench) change(run string, change func(*core.Pod)) {
	b.editing.Lock()
	defer b.editing.Unlock()
	pod := b.pod(run)
	if pod == nil { // the executor may repeat a deletion
		return
	}
	change(pod)
	if err := b.objects.Update(pods, pod, "jobs"); err != nil {
		b.t.Fatal(err)
	}
}

func (b *bench) remove(run string) {
	b.editing.Lock()
	defer b.editing.Unlock()
	if err := b.objects.Delete(pods, "jobs", podName(run)); err != nil {
		b.t.Fatal(err)
	}
}

// linger has a deletion only mark a pod, as a real one does until the kubelet has stopped it.
func (b *bench) linger() *bench {
	b.api.PrependReactor("delete", "pods", func(a clienttest.Action) (bool, runtime.Object, error) {
		b.change(a.(clienttest.DeleteAction).GetName()[len(podName("")):], func(p *core.Pod) { p.DeletionTimestamp = cmp.Or(p.DeletionTimestamp, new(meta.Now())) })
		return true, nil, nil
	})
	return b
}

func (b *bench) outcome(run string) (o fleet.Outcome) {
	b.t.Helper()
	b.until("run "+run+" has ended", func() bool {
		b.guard.Lock()
		defer b.guard.Unlock()
		i := slices.IndexFunc(b.outcomes, func(o fleet.Outcome) bool { return o.Run == run })
		if i >= 0 {
			o = b.outcomes[i]
		}
		return i >= 0
	})
	return o
}

func inState(phase core.PodPhase, state core.ContainerState) func(*core.Pod) {
	return func(p *core.Pod) {
		p.Status.Phase, p.Status.ContainerStatuses = phase, []core.ContainerStatus{{Name: "main", State: state}}
	}
}

func running() func(*core.Pod) {
	return inState(core.PodRunning, core.ContainerState{Running: &core.ContainerStateRunning{StartedAt: meta.Now()}})
}

func waiting(reason string) func(*core.Pod) {
	return inState(core.PodPending, core.ContainerState{Waiting: &core.ContainerStateWaiting{Reason: reason}})
}

func exited(code int32) func(*core.Pod) {
	phase := map[bool]core.PodPhase{true: core.PodSucceeded, false: core.PodFailed}[code == 0]
	return inState(phase, core.ContainerState{Terminated: &core.ContainerStateTerminated{ExitCode: code, Reason: "Error", StartedAt: meta.Now(), FinishedAt: meta.Now()}})
}
