package process

import (
	"maps"
	"slices"

	"github.com/ostler-fleet/ostler/internal/agent/keeper"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

type keeperState int

const (
	attached keeperState = iota
	retired              // it left a record
	dead                 // it left none, and has been buried
)

// A mirror is what the back end knows of one keeper.
type mirror struct {
	folder keeper.Folder
	state  keeperState
	conn   *keeper.Conn // while it is attached

	version            int
	cgroups, noCgroups string

	live  map[string]link.LiveRun // those on their way to it too
	ended map[string]fleet.Outcome
	were  map[string]link.LiveRun // what those runs were

	reported bool // a Report has listed it
	answered bool // and the server has answered since
}

func newMirror(f keeper.Folder, state keeperState, conn *keeper.Conn, h keeper.Hello) *mirror {
	m := &mirror{
		folder: f, state: state, conn: conn,
		version: h.Version, cgroups: h.Cgroups, noCgroups: h.NoCgroups,
		live:  make(map[string]link.LiveRun),
		ended: make(map[string]fleet.Outcome),
		were:  make(map[string]link.LiveRun),
	}
	for _, r := range h.Live {
		m.live[r.Run] = r
	}
	for _, o := range h.Outcomes {
		m.ended[o.Run] = o
	}
	for _, r := range h.Ended {
		m.were[r.Run] = r
	}
	return m
}

func (m *mirror) knows(run string) bool {
	_, live := m.live[run]
	_, ended := m.ended[run]
	return live || ended
}

// runs reports whether there is such a keeper, and the run is going on under it.
func (m *mirror) runs(run string) bool {
	if m == nil || m.state != attached {
		return false
	}
	_, live := m.live[run]
	return live
}

// settled reports whether the server needs to hear no more of the keeper.
func (m *mirror) settled() bool {
	return len(m.ended) == 0 && (m.state == dead || m.state == retired && m.answered)
}

func (m *mirror) send(o keeper.Orders) {
	if m.state == attached {
		m.conn.Send(o)
	}
}

// reportRoom bounds the archives and failure logs in one Report, well within the link's limit on a message.
const reportRoom = 32 << 20

// report returns the keeper's part of a Report, and the outcomes that must
// follow it for want of room. It lists those runs as live, since a run that is
// not listed could be started again.
func (m *mirror) report(current bool, room *int) (k link.Keeper, later []fleet.Outcome) {
	k = link.Keeper{ID: m.folder.ID(), Current: current}
	for _, run := range slices.Sorted(maps.Keys(m.live)) {
		k.Live = append(k.Live, m.live[run])
	}
	for _, o := range slices.SortedFunc(maps.Values(m.ended), func(a, b fleet.Outcome) int { return a.Ended.Compare(b.Ended) }) {
		if size := len(o.Archive) + len(o.FailureLog); size <= *room {
			*room -= size
			k.Outcomes = append(k.Outcomes, o)
			if was := m.were[o.Run]; was.Origin != nil {
				k.Ended = append(k.Ended, was)
			}
		} else {
			k.Live, later = append(k.Live, link.LiveRun{Run: o.Run, Origin: m.were[o.Run].Origin}), append(later, o)
		}
	}
	return k, later
}

// holder returns the keeper that has a run, live or unacknowledged.
func (b *Backend) holder(run string) *mirror {
	for _, m := range b.keepers {
		if m.knows(run) {
			return m
		}
	}
	return nil
}
