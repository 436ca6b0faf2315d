package kube

import (
	"context"
	"errors"
	"io"
	"strings"

	core "k8s.io/api/core/v1"
	"k8s.io/client-go/util/exec"

	"github.com/ostler-fleet/ostler/internal/archive"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

// podFiles reads what a job's patterns choose of a pod's working folder, through the helper that waits there.
type podFiles struct {
	patterns archive.Patterns
	shell    func(helper, text string, args ...string) script
}

func (s *step) podFiles() podFiles {
	fixed := *s // The files are read on another goroutine, while the step's record changes.
	return podFiles{patterns: s.next.Launch.Cargo.Outputs, shell: fixed.shell}
}

// keep writes the files to a path, as far as the limit allows.
func (p podFiles) keep(ctx context.Context, to string, limit archive.Limit) (*fleet.Kept, error) {
	var kept *fleet.Kept
	complaints, err := p.read(ctx, func(from io.Reader, follow archive.Follower) (err error) {
		kept, err = archive.KeepTar(to, from, follow, p.patterns, limit)
		return err
	})
	if err == nil && len(complaints) > 0 {
		kept.LeftOut = strings.TrimPrefix(kept.LeftOut+"; "+complaints[0], "; ")
	}
	return kept, err
}

// pack writes all of the files to a stream.
func (p podFiles) pack(ctx context.Context, to io.Writer) error {
	_, err := p.read(ctx, func(from io.Reader, follow archive.Follower) error {
		return archive.PackTar(to, from, follow, p.patterns)
	})
	return err
}

// read passes a tar of the files to use, and returns what tar said of those that it could not read.
func (p podFiles) read(ctx context.Context, use func(io.Reader, archive.Follower) error) (complaints []string, err error) {
	stream := func(pack script, read func(io.Reader) error) error {
		complaint, err := readTar(ctx, pack, read)
		if complaint != "" {
			complaints = append(complaints, complaint)
		}
		return err
	}
	follow := func(path string, read func(io.Reader) error) error {
		return stream(p.shell(outputHelper, followScript, path), read)
	}
	err = stream(p.shell(outputHelper, packScript, p.patterns.Bases()...), func(from io.Reader) error { return use(from, follow) })
	return complaints, err
}

// readTar runs a script that prints a tar, and passes that to read.
func readTar(ctx context.Context, pack script, read func(io.Reader) error) (complaint string, err error) {
	ctx, cancel := context.WithCancel(ctx)
	from, out := io.Pipe()
	packed := make(chan error)
	go func() {
		err := pack(ctx, nil, out)
		if exit := exec.ExitError(nil); errors.As(err, &exit) && exit.ExitStatus() <= 2 { // tar goes on past what it cannot read
			out.Close()
		} else {
			out.CloseWithError(err)
		}
		packed <- err
	}()
	err = read(from)
	from.Close()
	cancel()
	failure := <-packed
	if failure != nil {
		complaint = failure.Error()
	}
	return complaint, err
}

// Leftovers implements agent.Backend. A pod has any only while it is kept for the files that did not reach the server.
func (c *Cluster) Leftovers(id string, _ link.LeftoversRequest) func(context.Context, io.Writer) error {
	e, isExecutor := c.role.(*executor)
	if !isExecutor {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	r := e.runs[id]
	if r == nil || !r.Kept.Incomplete() || !r.Launch.Cargo.HasOutputs() || !helperRuns(lookUp[core.Pod](r.key(), c.cache.pods...), outputHelper) {
		return nil
	}
	s := step{executor: e, run: r, next: r.record}
	return s.podFiles().pack
}
