package control

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/store"
)

// maxOriginCommand keeps a report of a thousand runs small, however long their commands.
const maxOriginCommand = 300

// An Adopter is a Tasker that can take in a run of its kind which the database has lost.
type Adopter interface {
	// Describe adds to an open run's origin what only its kind knows.
	Describe(run *fleet.Run, origin *fleet.Origin)
	// Expects reports whether its records have just the gap that the run fills, so that an outcome needs nobody's decision.
	Expects(s *State, origin fleet.Origin) bool
	// Adopt makes a run its own, or refuses. It may give the run another work, task and attempt.
	Adopt(tx *Tx, run *fleet.Run, origin fleet.Origin) error
}

// A Stray is a run that a node has, and the server does not have open. It keeps its resources.
type Stray struct {
	link.LiveRun
	Node     string
	keeper   string
	unknown  bool // rather than given up
	stopping bool // a person has chosen to delete it
}

// UnknownRuns returns the runs that nodes have and the database never had, in no order.
func (s *State) UnknownRuns() (unknown []*Stray) {
	for n := range s.strayed {
		for _, stray := range n.strays {
			if stray.unknown {
				unknown = append(unknown, stray)
			}
		}
	}
	return unknown
}

func (n *Node) addStray(live link.LiveRun, keeper string) *Stray {
	n.dropStray(live.Run)
	if n.strays == nil {
		n.strays = make(map[string]*Stray)
	}
	n.strays[live.Run], n.used = &Stray{LiveRun: live, Node: n.Name, keeper: keeper}, n.used.Add(live.Request)
	return n.strays[live.Run]
}

func (n *Node) dropStray(run string) {
	if stray := n.strays[run]; stray != nil {
		delete(n.strays, run)
		n.used = n.used.Sub(stray.Request)
	}
}

func (stray *Stray) name() string {
	switch o := stray.Origin; {
	case o == nil:
		return fleet.ShortID(stray.Run)
	case o.Instance != nil:
		return o.Instance.Service + "/" + o.Instance.Name()
	case o.Step != "":
		return strings.TrimSuffix(o.Step+" of "+strings.Join(o.Targets, ", "), " of ")
	default:
		return fmt.Sprintf("task %d of %s %s", o.Task, o.Kind, fleet.ShortID(o.Work))
	}
}

func (stray *Stray) details() string {
	if o := stray.Origin; o != nil && len(o.Command) > 0 {
		return fmt.Sprintf(": %s's %.60q", o.Owner, strings.Join(o.Command, " "))
	}
	return ""
}

func (s *State) originOf(run *fleet.Run, launch fleet.Launch) *fleet.Origin {
	o := &fleet.Origin{Kind: run.Kind, Work: run.Work, Task: run.Task, Attempt: run.Attempt, Whole: run.Whole, Devices: run.Devices, Assigned: run.Assigned,
		Step: run.Step, Targets: run.Targets, Instance: run.Instance}
	if adopter, ok := s.kinds[run.Kind].(Adopter); ok && run.Operation == "" {
		o.Command = startOf(launch.Command)
		adopter.Describe(run, o)
	}
	if launch.Lodging != nil {
		o.Data = launch.Lodging.Data
	}
	return o
}

func startOf(command []string) []string {
	room := maxOriginCommand
	for i, word := range command {
		if len(word) > room {
			return append(slices.Clone(command[:i]), strings.ToValidUTF8(word[:max(room, 0)], "")+"...")
		}
		room -= len(word) + 1
	}
	return command
}

// adopter returns nil for a step, whose operation is lost, and for a run whose keeper is too old to say what it is.
func (s *State) adopter(stray *Stray) Adopter {
	if stray.Origin == nil || stray.Origin.Step != "" {
		return nil
	}
	adopter, _ := s.kinds[stray.Origin.Kind].(Adopter)
	return adopter
}

func (tx *Tx) adopt(n *Node, stray *Stray) error {
	o := *stray.Origin
	run := &fleet.Run{ID: stray.Run, Kind: o.Kind, Work: o.Work, Task: o.Task, Attempt: o.Attempt, Request: stray.Request, Whole: o.Whole, Devices: o.Devices, Instance: o.Instance,
		Agent: n.agent.ID, Node: n.Name, Keeper: stray.keeper, State: fleet.Running, Assigned: o.Assigned}
	if err := tx.adopter(stray).Adopt(tx, run, o); err != nil {
		return err
	}
	n.dropStray(run.ID)
	tx.track(run)
	tx.SQL.AddRun(run, tx.stamp())
	tx.Emit(run.Event("run.adopted", run.Name()+" was found on its node, and is taken into the records"))
	return tx.Observe(n.agent.ID, []link.LiveRun{stray.LiveRun})
}

// recognise adopts an unknown run that has ended, if its work is waiting to learn just that.
func (tx *Tx) recognise(n *Node, id string) error {
	stray := n.strays[id]
	if stray == nil || stray.stopping || tx.adopter(stray) == nil || !tx.adopter(stray).Expects(tx.State, *stray.Origin) {
		return nil
	}
	if _, known, err := store.Run(tx.SQL, id); known || err != nil {
		return err
	}
	return tx.adopt(n, stray)
}

// Changed takes an agent's word on its live runs, the strays among them.
func (tx *Tx) Changed(agent string, live []link.LiveRun) error {
	if err := tx.Observe(agent, live); err != nil {
		return err
	}
	for _, l := range live {
		if stray := tx.agents[agent].node.strays[l.Run]; stray != nil {
			stray.Status = l.Status
		}
	}
	return nil
}
