package kube

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/ostler-fleet/ostler/internal/agent/keeper"
	"github.com/ostler-fleet/ostler/internal/agent/mask"
	"github.com/ostler-fleet/ostler/internal/agent/output"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

// A transcript copies a pod's log to the agent's folder, where it outlasts the pod. A stream
// costs the API server and the kubelet, so a live pod's is followed only once somebody reads it, or it has run a while.
type transcript struct {
	client Client
	dir    string
	mask   *atomic.Pointer[mask.Set] // its run's

	mu      sync.Mutex
	writer  *output.Writer
	copied  map[string]int64 // of each container's log
	stream  *mask.Stream     // of the log that was copied last
	source  string           // whose that is
	changed chan struct{}
	closed  bool
	// These are set while a follower runs.
	unfollow func()
	followed chan struct{}
}

func (e *executor) transcriptOf(r *run) *transcript {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.open(r)
}

func (e *executor) open(r *run) *transcript {
	if r.log == nil {
		dir := filepath.Join(e.output, r.Run)
		r.log = &transcript{client: e.Client, dir: dir, mask: &r.mask, writer: output.NewWriter(dir, int64(e.settings.MaxOutput), int(e.settings.Tail)),
			copied: make(map[string]int64), changed: make(chan struct{})}
		if r.Launch.Attached {
			r.log.writer.Widen(int64(e.settings.MaxAttachedOutput))
		}
	}
	return r.log
}

// mainOf names the container whose log is the run's output.
func mainOf(pod *core.Pod) string {
	if len(pod.Spec.Containers) == 0 || slices.ContainsFunc(pod.Spec.Containers, func(c core.Container) bool { return c.Name == fleet.MainContainer }) {
		return fleet.MainContainer
	}
	return pod.Spec.Containers[0].Name
}

func hasLog(pod *core.Pod, container string) bool {
	return slices.ContainsFunc(statuses(pod), func(c core.ContainerStatus) bool {
		return c.Name == container && !startOf([]core.ContainerStatus{c}).IsZero()
	})
}

// follow starts copying a live pod's log, unless that is under way. The caller has the cluster's lock.
func (e *executor) follow(r *run) {
	t, pod := e.open(r), r.pod
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.followed != nil || t.closed || pod == nil || ended(pod) || !hasLog(pod, mainOf(pod)) || e.ctx.Err() != nil {
		return
	}
	ctx, cancel := context.WithCancel(e.ctx)
	t.unfollow, t.followed = cancel, make(chan struct{})
	e.running.Go(func() {
		defer cancel()
		_ = t.fetch(ctx, pod, mainOf(pod), true) // the next reader begins another, and the pod's end fetches the rest
		t.mu.Lock()
		defer t.mu.Unlock()
		close(t.followed)
		t.unfollow, t.followed = nil, nil
	})
}

func (t *transcript) following() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.followed != nil
}

// fetch copies what is new in a container's log. Kubernetes has no offsets, so it is read from its start.
func (t *transcript) fetch(ctx context.Context, pod *core.Pod, container string, follow bool) error {
	if !hasLog(pod, container) || t.mask.Load() == nil {
		return nil
	}
	stream, err := t.client.Log(ctx, pod, &core.PodLogOptions{Container: container, Follow: follow})
	if apierrors.IsBadRequest(err) { // its container has been removed
		return nil
	} else if err != nil {
		return unlessGone(err)
	}
	defer stream.Close()
	_, err = io.Copy(&copier{transcript: t, container: container, headed: container != mainOf(pod)}, stream)
	return err
}

// A copier takes one stream of a container's log.
type copier struct {
	*transcript
	container string
	headed    bool
	offset    int64
}

func (c *copier) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	had := c.copied[c.container]
	news := p[min(max(had-c.offset, 0), int64(len(p))):]
	if c.offset += int64(len(p)); len(news) == 0 || c.closed {
		return len(p), nil
	}
	if c.writer.Size() == 0 {
		_ = os.RemoveAll(c.dir) // what an earlier start of the agent has copied
	}
	if c.source != c.container {
		c.flush()
		c.stream, c.source = c.mask.Load().Stream(), c.container
	}
	if had == 0 && c.headed {
		c.writer.Write(true, []byte("==> container "+c.container+" <==\n"))
	}
	c.writer.Write(false, c.stream.Next(news))
	c.copied[c.container] = c.offset
	c.signal()
	return len(p), nil
}

// finish copies the rest of the main container's log, and then those of the others that have failed.
func (t *transcript) finish(ctx context.Context, pod *core.Pod, gone bool) error {
	// A follower ends with its container, and has what rotation has since taken from the log.
	const patience, limit = 2 * time.Second, 10 * time.Second
	t.mu.Lock()
	unfollow, followed := t.unfollow, t.followed
	t.mu.Unlock()
	if followed != nil {
		defer time.AfterFunc(patience, unfollow).Stop()
		<-followed
	}
	if pod == nil || gone {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := t.fetch(ctx, pod, mainOf(pod), false)
	for _, c := range statuses(pod) {
		if end := c.State.Terminated; err == nil && pod.Status.Phase == core.PodFailed && c.Name != mainOf(pod) && end != nil && end.ExitCode != 0 {
			err = t.fetch(ctx, pod, c.Name, false)
		}
	}
	return err
}

func (t *transcript) close() (size int64, tail []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed = true; t.unfollow != nil {
		t.unfollow()
	}
	t.flush()
	t.writer.Close()
	return t.writer.Size(), t.writer.Last()
}

// flush writes what was held back as the possible start of a secret.
func (t *transcript) flush() {
	if t.stream != nil {
		t.writer.Write(false, t.stream.End())
	}
}

func (t *transcript) signal() {
	close(t.changed)
	t.changed = make(chan struct{})
}

// wake has the readers look again. It does nothing to a nil transcript.
func (t *transcript) wake() {
	if t != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.signal()
	}
}

func (e *executor) read(ctx context.Context, r link.Read) link.Output {
	if !keeper.ValidRun(r.Run) {
		return link.Output{Next: r.Offset, Done: true, Gone: true}
	}
	// A first read has to wait for the stream, even if it does not want to wait for news.
	const opening = 2 * time.Second
	wait := r.Wait
	for began := time.Now(); ; {
		changed, known, fresh := e.attend(r.Run) // first, since only then does an ended run have all its output on disk
		if fresh {
			wait = max(wait, opening)
		}
		out, err := output.Read(filepath.Join(e.output, r.Run), r.Offset)
		out.Done, out.Gone = out.Done && changed == nil, out.Gone && !known
		if err != nil {
			out.Error = err.Error()
		}
		if changed == nil || err != nil || len(out.Pieces) > 0 {
			return out
		}
		select {
		case <-changed:
		case <-time.After(wait - time.Since(began)):
			return out
		case <-ctx.Done():
			return out
		}
	}
}

// attend has a live run's log followed, and returns a channel that is closed at its next change, or nil if it is not live.
func (e *executor) attend(id string) (changed <-chan struct{}, known, fresh bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	r := e.runs[id]
	if r == nil || r.Outcome != nil || e.settings == nil {
		return nil, r != nil && r.acked == "", false
	}
	t := e.open(r)
	was := t.following()
	e.follow(r)
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.changed, true, !was && t.followed != nil
}
