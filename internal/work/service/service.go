// Package service is the kind of work that stays up.
//
// A Service is a plain record. Its methods, and Review, read no clock and do no
// I/O: they are given the time and a Fleet. The book is what ties them to the writer.
package service

import (
	"fmt"
	"slices"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/place"
)

// Kind is the name of this kind of work.
const Kind = "service"

// A Service is what is wanted, what there is, and what there has been. Its JSON is a stored format.
type Service struct {
	ID      string    `json:"id"`
	Name    string    `json:"name"`
	Owner   string    `json:"owner"`
	Created time.Time `json:"created"`
	Goal    Goal      `json:"goal"`
	Failure string    `json:"failure,omitempty"` // why it has stopped by itself
	// Since it was last started, it has been Up with all of its instances, or has Stumbled on a failure.
	Up       bool `json:"up,omitempty"`
	Stumbled bool `json:"stumbled,omitempty"`

	// Specs are the revisions that are still needed. They are stored apart.
	Specs    map[int]*Spec `json:"-"`
	Revision int           `json:"revision"`
	Rollout  Rollout       `json:"rollout"`

	Instances []*Instance         `json:"instances"` // oldest first
	History   map[string]*History `json:"history"`   // by role
	Seats     int                 `json:"seats"`     // how many have been numbered
	Registry  Published           `json:"registry"`

	news []fleet.Event // that have yet to be written
}

// A Goal is what a service's owner wants of it.
type Goal string

// The goals.
const (
	Run    Goal = "run"
	Stop   Goal = "stop"
	Delete Goal = "delete"
)

// A History is what is remembered of a role, whether it has instances or not.
type History struct {
	Seats    []*Seat          `json:"seats"` // by index
	Failures map[string]Tally `json:"failures,omitempty"`
	Paused   string           `json:"paused,omitempty"` // why
	Until    time.Time        `json:"until,omitzero"`
	// Proven is the digest of the last program to have started outside an update, which is worth going back to.
	Proven string `json:"proven,omitempty"`
}

// A Seat is one index of a role, which one instance after another fills.
type Seat struct {
	Task     int `json:"task"` // of its runs
	Attempts int `json:"attempts"`
	// Home is the node that has its data: the last on which it got past its start.
	Home    string            `json:"home,omitempty"`
	Folders map[string]string `json:"folders,omitempty"` // by node
	Ports   map[string]int    `json:"ports,omitempty"`
	// Data names its folder, if an adopted instance has brought a name with it.
	Data string `json:"data,omitempty"`
	// Released lets a strict seat leave its data behind, once.
	Released bool `json:"released,omitempty"`
	// Bound is the node that keeps room for it, while a drain moves it old before new.
	Bound string `json:"bound,omitempty"`

	Vacated   time.Time `json:"vacated,omitzero"`
	Lost      bool      `json:"lost,omitempty"`   // its home has had the grace period, so it is not waited for
	Failed    []string  `json:"failed,omitempty"` // the nodes not to go back to, the latest last
	Streak    int       `json:"streak,omitempty"`
	NotBefore time.Time `json:"not_before,omitzero"`
	// Replacing is set from when an update stops its instance until the next has been watched.
	Replacing bool `json:"replacing,omitempty"`
}

// An Instance is an open run.
type Instance struct {
	Run      string    `json:"run"`
	Role     string    `json:"role"`
	Index    int       `json:"index"`
	Attempt  int       `json:"attempt"`
	Revision int       `json:"revision"`
	Node     string    `json:"node"`
	HasData  bool      `json:"has_data,omitempty"`
	Assigned time.Time `json:"assigned"`

	Status  *fleet.Status `json:"status,omitempty"`
	ReadyAt time.Time     `json:"ready_at,omitzero"`
	Started bool          `json:"started,omitempty"` // it is past the time of start failures
	// Doomed says why it is to stop once those that come after it have.
	Doomed   string `json:"doomed,omitempty"`
	Stopping bool   `json:"stopping,omitempty"`

	Listed  bool `json:"listed,omitempty"` // in the registry
	Notices int  `json:"notices,omitempty"`
}

func (i *Instance) name() string  { return seatName(i.Role, i.Index) }
func (i *Instance) leaving() bool { return i.Doomed != "" || i.Stopping }
func (i *Instance) ready() bool   { return !i.ReadyAt.IsZero() && !i.leaving() }

func seatName(role string, index int) string { return fleet.Instance{Role: role, Index: index}.Name() }

// A Fleet is what a decision may know of the nodes.
type Fleet struct {
	Node func(name string) Condition
	// Room reports whether some node has room for a demand, or will once its jobs have ended.
	Room func(place.Demand) bool
	// Berth returns such a node, and whether the room is there already.
	Berth func(place.Demand) (node string, free bool)
	// Lost are the service's instances that have been given up, and may still be alive.
	Lost []*fleet.Run
	// Since is when the server started. No wait for a node has begun before it.
	Since time.Time
}

// A Condition is how one node stands.
type Condition struct {
	Host                         string
	Gone, Silent, Down, Draining bool
}

func (s *Service) spec() *Spec { return s.Specs[s.Revision] }

// program returns an instance's role as it was when the instance was assigned.
func (s *Service) program(i *Instance) *Role { return s.Specs[i.Revision].role(i.Role) }

// roles returns the roles in force and then, with a count of 0, those that have been removed and still have instances.
func (s *Service) roles() []Role {
	roles := slices.Clone(s.spec().Roles)
	for _, i := range s.Instances {
		if !slices.ContainsFunc(roles, func(r Role) bool { return r.Name == i.Role }) {
			roles = append(roles, *s.program(i))
			roles[len(roles)-1].Count = 0
		}
	}
	return roles
}

func (s *Service) outdated(i *Instance) bool { return !s.spec().runs(s.program(i)) }

// history returns a role's history, with at least so many seats.
func (s *Service) history(role string, seats int) *History {
	if s.History[role] == nil {
		s.History[role] = &History{}
	}
	h := s.History[role]
	for len(h.Seats) < seats {
		h.Seats = append(h.Seats, &Seat{Task: s.Seats})
		s.Seats++
	}
	return h
}

// seat returns a seat that is or has been wanted.
func (s *Service) seat(role string, index int) *Seat { return s.History[role].Seats[index] }

func (s *Service) instance(run string) *Instance {
	if i := slices.IndexFunc(s.Instances, func(i *Instance) bool { return i.Run == run }); i >= 0 {
		return s.Instances[i]
	}
	return nil
}

// of returns a role's instances, oldest first.
func (s *Service) of(role string) (instances []*Instance) {
	for _, i := range s.Instances {
		if i.Role == role {
			instances = append(instances, i)
		}
	}
	return instances
}

// seated returns a role's instances by index. A seat has two while one takes over from the other.
func (s *Service) seated(role string) map[int][]*Instance {
	seats := make(map[int][]*Instance)
	for _, i := range s.of(role) {
		seats[i.Index] = append(seats[i.Index], i)
	}
	return seats
}

// filled counts the seats, of the role's own count, that have an instance which passes a test.
func (s *Service) filled(role *Role, test func(*Instance) bool) (seats int) {
	for index, instances := range s.seated(role.Name) {
		if index < role.Count && slices.ContainsFunc(instances, test) {
			seats++
		}
	}
	return seats
}

// whole reports whether every seat has an instance that passes a test.
func (s *Service) whole(test func(*Instance) bool) bool {
	return !slices.ContainsFunc(s.spec().Roles, func(role Role) bool { return s.filled(&role, test) < role.Count })
}

// tell notes an event.
func (s *Service) tell(kind, actor, format string, args ...any) {
	s.news = append(s.news, fleet.Event{Kind: kind, Actor: actor, Service: s.Name, Message: fmt.Sprintf(format, args...)})
}

// labelSince gives the events noted since a point the category of the failure that has caused them.
func (s *Service) labelSince(first int, label fleet.Label) {
	for i := first; i < len(s.news); i++ {
		s.news[i] = s.news[i].Labelled(label)
	}
}

// tellOf notes an event about an instance.
func (s *Service) tellOf(i *Instance, kind, what string) {
	s.news = append(s.news, fleet.Event{Kind: kind, Service: s.Name, Run: i.Run, Node: i.Node, Message: i.name() + " " + what})
}

// doom has every instance stop, in order. If the service is to run, they then start again.
func (s *Service) doom(why string) {
	s.Up, s.Stumbled = false, false
	for _, i := range s.Instances {
		if !i.leaving() {
			i.Doomed = why
		}
	}
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
