package control

import (
	"fmt"
	"time"

	"github.com/ostler-fleet/ostler/internal/config"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/store"
)

// A Kind is the live state of one kind of work. It is any of a Tasker, an Operator and a Reviewer.
type Kind any

// A Reviewer is a Kind that gives out nodes itself.
type Reviewer interface {
	// Review is called before placement, in every commit that may have freed a node.
	Review(tx *Tx)
}

// A Tasker is a Kind that queues runs of its own.
type Tasker interface {
	// Launch says how one of its open runs is started.
	Launch(s *State, run *fleet.Run) fleet.Launch
	// Ended tells it that one of its runs has ended, and has been recorded.
	Ended(tx *Tx, run *fleet.Run)
	Weighed
	// Blamed tells it that a verdict has laid one of its failed runs on the node. The work may have ended.
	Blamed(tx *Tx, run *fleet.Run)
	// Flush is called last in every commit, so that work that has changed many times is written once.
	Flush(tx *Tx)
}

// A Loader reads one kind's unfinished work, and queues what of it waits. The
// state already has its nodes and open runs.
type Loader func(r store.Reader, s *State) (Kind, error)

// State is all that is live. Finished work is only in the database.
type State struct {
	head    store.Head
	loaded  time.Time
	restore *store.RestoreMode // nil outside restore mode
	strayed map[*Node]struct{} // those that have had an unknown run
	marks   marks
	site    *config.Site
	kinds   map[string]Kind

	agents map[string]*Agent // by id
	nodes  map[string]*Node
	runs   map[string]*fleet.Run // the open ones
	ahead  map[string]int        // counts those that have no slot yet, by work

	operations map[string]*Operation // the open ones
	gates      map[string]*gate
	unsettled  map[string]*fleet.Run

	withheld map[*fleet.Run]struct{} // open, and about to fail for want of a secret

	ledger ledger
	paused map[*Node]struct{}
	// fleetWorked is when the latest run was assigned that has succeeded since the server started.
	fleetWorked time.Time

	sharing
	queue  queue
	free   map[*Node]struct{} // those that could take a run
	offers map[string][]*Node // by run, the members to which its pod is offered
	turns
	// replan is set when a node has come free or work has been queued since the last placement.
	replan bool

	silent   map[*Agent]struct{} // those with open runs and no link
	timers   timers
	deadline time.Time
}

// Stamp returns the stamp of the last commit.
func (s *State) Stamp() fleet.Stamp { return s.head.Stamp }

// Loaded returns when the state was read from the database. Agents have had no chance to report before then.
func (s *State) Loaded() time.Time { return s.loaded }

// Site returns the settings in force. They are replaced, never changed, so they may be kept.
func (s *State) Site() *config.Site { return s.site }

// Kind returns the live state of one kind of work.
func (s *State) Kind(name string) Kind { return s.kinds[name] }

func (s *State) tasker(run *fleet.Run) Tasker { return s.kinds[run.Kind].(Tasker) }

// loadState starts every grace period afresh: agents could not report to a server that was away.
func loadState(r store.Reader, loaders map[string]Loader, now time.Time) (*State, error) {
	s := &State{
		loaded:     now,
		replan:     true,
		kinds:      make(map[string]Kind),
		agents:     make(map[string]*Agent),
		nodes:      make(map[string]*Node),
		runs:       make(map[string]*fleet.Run),
		ahead:      make(map[string]int),
		queue:      make(queue),
		sharing:    sharing{accounts: make(map[string]*Account), yielding: make(map[*Node]int), shared: now},
		offers:     make(map[string][]*Node),
		free:       make(map[*Node]struct{}),
		paused:     make(map[*Node]struct{}),
		operations: make(map[string]*Operation),
		gates:      make(map[string]*gate),
		unsettled:  make(map[string]*fleet.Run),
		withheld:   make(map[*fleet.Run]struct{}),
		strayed:    make(map[*Node]struct{}),
		silent:     make(map[*Agent]struct{}),
	}
	var err error
	if s.head, err = store.ReadHead(r); err != nil {
		return nil, err
	}
	if err := s.loadRestore(r); err != nil {
		return nil, err
	}
	if s.site, err = loadSite(r); err != nil {
		return nil, err
	}
	queues, err := store.Queues(r)
	if err != nil {
		return nil, err
	}
	for _, q := range queues {
		s.openAccount(q)
	}
	if err := s.loadFleet(r, now); err != nil {
		return nil, err
	}
	if err := s.loadStandings(r, now); err != nil {
		return nil, err
	}
	if err := s.loadOperations(r); err != nil {
		return nil, err
	}
	for name, load := range loaders {
		if s.kinds[name], err = load(r, s); err != nil {
			return nil, fmt.Errorf("%ss: %w", name, err)
		}
	}
	for run := range s.OpenRuns() { // only now do they know their queues
		if run.Behind == "" {
			s.charge(run, +1)
		}
	}
	return s, nil
}

func (s *State) loadFleet(r store.Reader, now time.Time) error {
	agents, err := store.Agents(r)
	if err != nil {
		return err
	}
	for _, a := range agents {
		s.agents[a.ID] = newAgent(a, now)
	}
	nodes, err := store.Nodes(r)
	if err != nil {
		return err
	}
	for _, n := range nodes {
		s.addNode(n)
	}
	for n := range s.Nodes() {
		if n.Facts.Cluster != "" {
			n.joinCluster(s.nodes[n.Facts.Cluster])
		}
	}
	runs, err := store.OpenRuns(r)
	if err != nil {
		return err
	}
	for i := range runs {
		s.track(&runs[i])
		s.silent[s.agents[runs[i].Agent]] = struct{}{}
	}
	return nil
}
