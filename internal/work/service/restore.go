package service

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// Distrust implements control.Restorer.
func (b *book) Distrust(tx *control.Tx) {
	for _, l := range b.services {
		tx.Distrust(Kind, l.ID)
		l.touch(tx.State)
	}
}

// strays returns the instances of that name which nodes have, and the records lack.
func (l *live) strays(s *control.State) []*control.Stray {
	return slices.DeleteFunc(s.UnknownRuns(), func(stray *control.Stray) bool {
		return stray.Origin == nil || stray.Origin.Instance == nil || stray.Origin.Instance.Service != l.Name
	})
}

// held reports whether the service is left as it is, since its record may be old. What a person has asked to stop still stops.
func (l *live) held(s *control.State) bool {
	return (l.Goal == Run || l.Failure != "") && s.Distrusted(Kind, l.ID)
}

// weighRecord notes what a distrusted record would have done, and trusts it once the whole fleet shows that to be nothing.
func (l *live) weighRecord(tx *control.Tx, f Fleet) {
	if len(l.strays(tx.State)) > 0 {
		tx.Distrust(Kind, l.ID) // the next server knows of them only once their nodes have reported
	} else if !tx.Distrusted(Kind, l.ID) {
		return
	}
	for n := range l.spec().Roles {
		l.history(l.spec().Roles[n].Name, l.wanted(&l.spec().Roles[n]))
	}
	l.intends = l.intentions(Review(l.Service, f, tx.Now))
	if l.intends == "" && tx.Restoring() && !tx.Unheard() && len(l.strays(tx.State)) == 0 {
		tx.Trust(Kind, l.ID)
		l.tell("service.trusted", "", "its instances are just as the restored records have them")
	}
}

// intentions says what a plan, and the update that may follow it, would do to the service.
func (s *Service) intentions(plan Plan) string {
	verbs := make(map[string]string) // by seat
	for _, w := range plan.Wait {
		verbs[seatName(w.Role, w.Index)] = "start"
	}
	for _, start := range plan.Start {
		verbs[seatName(start.Role, start.Index)] = "start"
	}
	for _, r := range plan.Release {
		verbs[r.name()] = "stop"
	}
	for _, i := range s.Instances {
		if s.outdated(i) && s.spec().role(i.Role) != nil && !i.leaving() {
			verbs[i.name()] = "replace"
		}
	}
	var said []string
	for _, seat := range slices.SortedFunc(maps.Keys(verbs), fleet.CompareNames) {
		said = append(said, verbs[seat]+" "+seat)
	}
	const most = 5
	if len(said) > most {
		said = append(said[:most], fmt.Sprintf("change %d more", len(said)-most))
	}
	if plan.Restart != "" {
		said = append(said, "restart")
	}
	if s.Rollout.Fallback != 0 {
		said = append(said, "go on with an update")
	}
	return strings.Join(said, ", ")
}

// standStill is the review of a service that is held. Its instances keep the registry that they have.
func (l *live) standStill(tx *control.Tx, f Fleet) {
	l.plan = Plan{}
	l.enqueue(tx.State)
	if registry, changed := l.publish(f); changed {
		l.registry, l.bulletin = registry, bulletinOf(registry)
		tx.Publish(Topic(l.Name))
	}
	l.unposted = true
	l.emit(tx)
	l.book.changed[l] = struct{}{}
}

func (l *live) whyHeld(s *control.State) string {
	var reasons []string
	if strays := l.strays(s); len(strays) > 0 {
		reasons = append(reasons, fmt.Sprintf("it has instances to adopt or delete: %d", len(strays)))
	}
	if s.Unheard() {
		reasons = append(reasons, "an agent that has not reported may have instances of it")
	}
	if l.intends != "" {
		reasons = append(reasons, fmt.Sprintf("by its revision %d, it would %s", l.Revision, l.intends))
	}
	if reasons == nil {
		return "its records have not been confirmed"
	}
	return strings.Join(reasons, "; ")
}

// Doubts implements control.Restorer.
func (b *book) Doubts(s *control.State) (doubts []fleet.Doubt) {
	for _, l := range b.services {
		if s.Distrusted(Kind, l.ID) {
			doubts = append(doubts, fleet.Doubt{Kind: Kind, ID: l.ID, Name: l.Name, Why: l.whyHeld(s), Choices: []string{fleet.ChooseConfirm}})
		}
	}
	return doubts
}

// Decide implements control.Restorer.
func (b *book) Decide(tx *control.Tx, _ fleet.User, d fleet.Doubt, _ string) error {
	l := b.services[d.ID]
	if strays := l.strays(tx.State); len(strays) > 0 {
		return fleet.Refuse(fleet.Conflict, "service %s has an instance on %s that the records lack", l.Name, strays[0].Node).
			Try("first adopt or delete instance %s", fleet.ShortID(strays[0].Run))
	}
	for _, h := range l.History {
		for _, seat := range h.Seats {
			seat.Vacated = time.Time{} // its wait for its node begins now
		}
	}
	l.Rollout.Progressed = tx.Now
	tx.Trust(Kind, l.ID)
	l.touch(tx.State)
	return nil
}

// Describe implements control.Adopter.
func (b *book) Describe(run *fleet.Run, origin *fleet.Origin) {
	l := b.services[run.Work]
	origin.Owner, origin.Program = l.Owner, l.program(l.instance(run.ID)).Digest
}

// Expects implements control.Adopter. No service waits for an instance that has ended.
func (b *book) Expects(*control.State, fleet.Origin) bool { return false }

// Adopt implements control.Adopter. It goes by name, so a service that has been applied anew gets its instances back.
func (b *book) Adopt(tx *control.Tx, run *fleet.Run, origin fleet.Origin) error {
	if origin.Instance == nil {
		return fleet.Refuse(fleet.Conflict, "the run does not say which instance it is").Try("delete it")
	}
	l := b.named(origin.Instance.Service)
	if l == nil || l.Goal == Delete || l.spec().role(origin.Instance.Role) == nil {
		return fleet.Refuse(fleet.Conflict, "the records have no service %s with a role %s", origin.Instance.Service, origin.Instance.Role).
			Try("apply its file again, which starts nothing while this instance is undecided, and then adopt it")
	} else if l.Owner != origin.Owner {
		return fleet.Refuse(fleet.Conflict, "the instance is %s's, and service %s is now %s's", origin.Owner, l.Name, l.Owner).Try("delete the service, and have %s apply it", origin.Owner)
	}
	if err := l.adopt(run, origin); err != nil {
		return err
	}
	l.newSpecs = true
	tx.Distrust(Kind, l.ID)
	l.touch(tx.State)
	return nil
}

// adopt seats an instance that is running, and changes the record as far as it must to want one there.
func (s *Service) adopt(run *fleet.Run, origin fleet.Origin) error {
	role, index := s.spec().role(run.Instance.Role), run.Instance.Index
	rivals := s.seated(role.Name)[index]
	if role.Singleton {
		rivals = s.of(role.Name)
	}
	switch {
	case len(rivals) > 0:
		return fleet.Refuse(fleet.Conflict, "the records have %s on %s", rivals[0].name(), rivals[0].Node).Try("wait for that node to report, or delete this instance")
	case index < 0 || index >= role.Count && (role.Singleton && index > 0 || s.spec().total()-role.Count+index >= MaxInstances):
		return fleet.Refuse(fleet.Conflict, "role %s cannot have an instance %d", role.Name, index).Try("apply the service's newer file, and then adopt it")
	}
	role.Count = max(role.Count, index+1)
	if s.Goal == Stop { // it must have been started since
		s.Goal, s.Failure = Run, ""
	}
	seat := s.history(role.Name, role.Count).Seats[index]
	seat.Attempts, seat.Home, seat.Data = max(seat.Attempts+1, origin.Attempt), run.Node, origin.Data
	seat.Released, seat.Bound, seat.Replacing = false, "", false
	run.Work, run.Task, run.Attempt = s.ID, seat.Task, seat.Attempts
	s.Instances = append(s.Instances, &Instance{Run: run.ID, Role: role.Name, Index: index, Attempt: run.Attempt, Revision: s.revisionOf(role.Name, origin), Node: run.Node, Assigned: run.Assigned})
	return nil
}

// revisionOf returns a revision that has an adopted instance's program. If none has, it
// adds one that stands for it, so that the instance is outdated until its own file is applied.
func (s *Service) revisionOf(name string, origin fleet.Origin) int {
	for _, revision := range slices.Backward(slices.Sorted(maps.Keys(s.Specs))) {
		if role := s.Specs[revision].role(name); role != nil && role.Digest == origin.Program {
			return revision
		}
	}
	spec := *s.spec()
	spec.Roles = slices.Clone(spec.Roles)
	role := spec.role(name)
	role.Command, role.Digest = origin.Command, origin.Program
	s.Rollout.Latest++
	s.Specs[s.Rollout.Latest] = &spec
	return s.Rollout.Latest
}
