package hub

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/ostler-fleet/ostler/internal/blob"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/work/workload"
)

// maxPosted bounds one agent's commands in the writer's queue. Beyond it, its link is not read.
const maxPosted = 32

// A session is one open link. It is the control.Session of its agent.
type session struct {
	*link.ServerConn
	hub       *Hub
	log       *slog.Logger
	agent     string // from its certificate, and never from what it says
	instance  string
	seen      string // the address that it comes from
	heartbeat time.Duration
	ended     chan struct{}
	opened    func()
	posted    chan struct{} // has a value for each command that waits for its commit
	welcomed  bool          // under the hub's lock

	mu       sync.Mutex
	reads    map[uint64]chan link.Output
	lastRead uint64
}

// serve handles the agent's messages until the link ends.
func (s *session) serve() {
	defer s.Close()
	s.Beat(s.heartbeat)
	for {
		message, err := s.Receive(link.MissedHeartbeats * s.heartbeat)
		if err != nil {
			s.post(func(tx *control.Tx) error { tx.Disconnect(s.agent, s, err.Error()); return nil })
			return
		}
		if message.Report != nil {
			message.Report.Facts.Seen = s.seen
			for _, k := range message.Report.Keepers {
				s.storeArchives(k.Outcomes)
			}
			s.post(func(tx *control.Tx) error { return tx.Report(s.agent, s, *message.Report) })
		}
		if message.Stalled != "" {
			s.post(func(tx *control.Tx) error { return tx.Stall(s.agent, s, message.Stalled) })
		}
		if news := message.Cluster; news != nil {
			s.post(func(tx *control.Tx) error {
				return cmp.Or(tx.Heard(s.agent, *news), workload.Record(tx, s.agent, news.Sightings))
			})
		}
		if len(message.Outcomes) > 0 {
			s.storeArchives(message.Outcomes)
			s.post(func(tx *control.Tx) error { return tx.Record(s.agent, message.Outcomes) })
		}
		if len(message.Changed) > 0 {
			s.post(func(tx *control.Tx) error { return tx.Changed(s.agent, message.Changed) })
		}
		if message.Survey != nil {
			if reply := message.Reply; reply != nil && reply.Sum != "" {
				disk, _ := blob.Inspect(s.hub.Blobs.Path(reply.Sum)) // without it, the size is taken from the VM's record
				reply.Size = fleet.Bytes(disk.Size)
			}
			s.post(func(tx *control.Tx) error { return tx.Surveyed(s.agent, s, *message.Survey, message.Reply) })
		}
		if message.Health != nil {
			s.post(func(tx *control.Tx) error { return tx.Checked(s.agent, *message.Health) })
		}
		if message.Output != nil {
			s.answer(*message.Output)
		}
	}
}

// storeArchives puts a checksum in the place of each archive. An outcome whose
// archive cannot be stored goes on without it, or its run would never end.
func (s *session) storeArchives(outcomes []fleet.Outcome) {
	for i := range outcomes {
		if o := &outcomes[i]; len(o.Archive) > 0 {
			sum, err := s.hub.archives.Put(o.Archive)
			if err != nil {
				s.log.Error("a run's archive could not be stored", "run", o.Run, "error", err)
			}
			if err != nil && o.NeedsArchive {
				o.Kept = o.Kept.Lost(errors.New("the server could not store the archive; check the server's disk"))
			}
			o.Archive, o.ArchiveSum = nil, sum
		}
	}
}

// post does not wait for the commit, so that one commit can take many of an
// agent's outcomes. If a command fails the link is closed, and the next one's
// report makes up for it.
func (s *session) post(command control.Command) {
	if s.hub.ctx.Err() != nil {
		return // a server that is stopping has no news of its nodes
	}
	select {
	case s.posted <- struct{}{}:
	case <-s.hub.ctx.Done():
		return
	}
	done := func(err error) {
		<-s.posted
		if s.opened(); err != nil {
			s.log.Warn("closing an agent's link", "error", err)
			s.Close()
		}
	}
	if err := s.hub.writer.Post(s.hub.ctx, command, done); err != nil {
		s.Close()
	}
}

func (s *session) read(ctx context.Context, read link.Read) (link.Output, bool) {
	answer := make(chan link.Output, 1)
	s.mu.Lock()
	s.lastRead++
	read.ID = s.lastRead
	s.reads[read.ID] = answer
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.reads, read.ID)
	}()

	s.Send(link.FromServer{Read: &read})
	ctx, cancel := context.WithTimeout(ctx, read.Wait+link.OpeningTimeout)
	defer cancel()
	select {
	case output := <-answer:
		return output, true
	case <-s.Done():
	case <-ctx.Done():
	}
	return link.Output{}, false
}

func (s *session) answer(output link.Output) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if answer := s.reads[output.ID]; answer != nil {
		delete(s.reads, output.ID)
		answer <- output
	}
}
