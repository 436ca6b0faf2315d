package job

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/policy/place"
	"github.com/ostler-fleet/ostler/internal/store"
	"github.com/ostler-fleet/ostler/internal/work/lease"
	"github.com/ostler-fleet/ostler/internal/work/machine"
)

// A job's pause while reimaging is broken doubles each time.
const firstBackOff, longestBackOff = 5 * time.Second, 10 * time.Minute

// maxRequeued ends a job after about a day of such pauses, since it may be what is broken.
const maxRequeued = 150

// Whole is the part of a Spec that leases whole nodes, and works on them from a runner.
type Whole struct {
	Nodes    int           `json:"nodes"`
	Class    string        `json:"class,omitempty"`
	Playbook string        `json:"playbook,omitempty"`
	Image    machine.Image `json:"image,omitzero"`
	// Keep leaves the nodes leased after a failure, for debugging.
	Keep bool `json:"keep,omitempty"`
}

// A Stint is how far a whole-node job has come: it waits out a back-off, or for
// its lease, or has an operation under way. Its JSON is a stored format.
type Stint struct {
	NotBefore time.Time `json:"not_before,omitzero"`
	Lease     string    `json:"lease,omitempty"`
	Operation string    `json:"operation,omitempty"`
	Targets   []string  `json:"targets,omitempty"`

	Requeued int      `json:"requeued,omitempty"`
	Attempts int      `json:"attempts,omitempty"` // the failures that were no outage
	Avoid    []string `json:"avoid,omitempty"`    // the nodes that failed to reimage
	Steps    int      `json:"steps,omitempty"`    // how many runs have been numbered

	// Lost counts the times that the job has started again because a step was lost with its runner.
	Lost int `json:"lost,omitempty"`
	// SecondOpinion is set once the job has been sent to other nodes after a failure.
	SecondOpinion bool `json:"second_opinion,omitempty"`
}

// askForNodes queues a whole-node job's lease, if it has none.
func (j *liveJob) askForNodes(tx *control.Tx) {
	if j.book.jobs[j.ID] != j || j.Stint.Lease != "" || j.held() {
		return
	}
	whole := j.Spec.Whole
	j.Stint.Lease = lease.Queue(tx, lease.Lease{
		Owner: j.User, Description: strings.TrimSpace("job " + fleet.ShortID(j.ID) + " " + j.Spec.Name), For: &lease.Work{Kind: Kind, ID: j.ID},
		Request: lease.Request{Count: whole.Nodes, Flavor: j.Spec.Flavor, Class: whole.Class, Avoid: j.Stint.Avoid, Priority: j.Spec.Priority},
	}).ID
	j.settle(tx)
}

// Granted implements lease.Holder.
func (b *book) Granted(tx *control.Tx, l *lease.Lease) {
	j := b.jobs[l.For.ID]
	op := &control.Operation{
		Name: "job " + fleet.ShortID(j.ID), Kind: Kind, Work: j.ID, Owner: j.User, Nodes: l.Nodes,
		Steps: j.steps(tx, l), Attempt: j.Spec.firstAttempt() + j.Stint.Steps,
	}
	tx.Begin(op)
	j.Stint.Operation, j.Stint.Targets, j.Stint.Steps = op.ID, l.Nodes, j.Stint.Steps+len(op.Steps)
	tx.CountWait(j.Spec.Queue, j.due())
	j.begin(tx)
}

// steps reimages the nodes side by side, and then runs the playbook, and then the command.
func (j *liveJob) steps(tx *control.Tx, l *lease.Lease) (steps []control.Step) {
	lab, whole := tx.Site().Lab, j.Spec.Whole
	var nodes []*control.Node
	for _, name := range l.Nodes {
		n, _ := tx.Node(name) // it has just been leased
		nodes = append(nodes, n)
		if step, ok := machine.Reimage(lab, n, whole.Image, j.User); ok {
			step.Yields = true
			steps = append(steps, step)
		}
	}
	add := func(stage int, name string, command []string) {
		launch := j.launch(&fleet.Run{Attempt: j.Spec.firstAttempt() + j.Stint.restarts(), Request: j.Spec.Request}, 0)
		launch.Command, launch.Env = command, append(launch.Env, "OSTLER_LEASE="+l.ID)
		step := machine.Against(lab, name, launch, workload(j.User, command), nodes)
		step.Stage = stage
		steps = append(steps, step)
	}
	if whole.Playbook != "" {
		add(1, machine.StepPlaybook, []string{"ansible-playbook", whole.Playbook})
	}
	if len(j.Spec.Command) > 0 {
		add(2, machine.StepCommand, j.Spec.Command)
	}
	return steps
}

// Judge implements control.Operator.
func (b *book) Judge(tx *control.Tx, run *fleet.Run, o fleet.Outcome) []string {
	return machine.Judge(tx, run, o)
}

// OperationEnded implements control.Operator. Any hold is in this commit or an
// earlier one, so no other job gets a broken node in between.
func (b *book) OperationEnded(tx *control.Tx, op *control.Operation) {
	j := b.jobs[op.Work]
	j.Stint.Operation = ""
	defer j.settle(tx)
	switch op.State {
	case fleet.Succeeded:
		j.Tasks.Succeeded++
		if j.Stint.restarts() > 0 {
			j.Tasks.Retried++
		}
	case fleet.Cancelled:
		j.Tasks.Cancelled++
	default:
		j.failStint(tx, op)
		return
	}
	lease.Drop(tx, j.Stint.Lease)
}

func (j *liveJob) failStint(tx *control.Tx, op *control.Operation) {
	step, stint := op.Failure(), j.Stint
	run, ran, err := store.Run(tx.SQL, step.Run)
	tx.SQL.Fail(err)
	if outcomeLost(&run) {
		j.loseStint(tx)
		return
	}
	if step.Name == machine.StepReimage && !machine.BadRequest(&run) {
		// Neither an outage nor a node that was marked down first is the job's to pay for.
		n, _ := tx.Node(step.Targets[0])
		outage := machine.Outage(tx.State, n)
		if ran && !outage {
			stint.Attempts++
		}
		if !ran || stint.Attempts < tx.Site().Lab.ReimageAttempts && stint.Requeued < maxRequeued {
			lease.Drop(tx, stint.Lease)
			j.requeue(tx, op, outage, run.Label)
			return
		}
	}
	if step.Name != machine.StepReimage {
		if plan := j.planStint(tx, run); plan.Cause != "" {
			j.restartStint(tx, &run, plan)
			return
		}
	}
	j.Tasks.Failed++
	j.Category, j.Subcategory, j.Message = run.Label.Category, run.Label.Subcategory, run.Message
	if j.Spec.Whole.Keep && step.Name != machine.StepReimage {
		lease.Keep(tx, stint.Lease, tx.Site().Lab.Keep)
	} else {
		lease.Drop(tx, stint.Lease)
	}
}

// requeue sends a job whose nodes were not reimaged to others. None of its own
// work has run, so this is no retry, and --no-retry does not forbid it.
func (j *liveJob) requeue(tx *control.Tx, op *control.Operation, outage bool, label fleet.Label) {
	stint, pause := j.Stint, time.Duration(0)
	var failed []string
	for _, step := range op.Steps {
		if step.State != fleet.Failed {
			continue
		}
		// With all nodes failing, or no other to try, haste would gain nothing.
		tried := slices.Contains(stint.Avoid, step.Targets[0])
		if failed = append(failed, step.Targets[0]); outage || tried {
			pause = min(firstBackOff<<min(stint.Requeued, 20), longestBackOff)
		}
		if !tried {
			stint.Avoid = append(stint.Avoid, step.Targets[0])
		}
	}
	stint.Requeued++
	tx.Emit(fleet.Event{Kind: "job.requeued", Work: j.ID, Message: fmt.Sprintf("%s could not be reimaged, so it goes back to the queue after %s", strings.Join(failed, ", "), fleet.FormatDuration(pause))}.Labelled(label))
	j.queueStint(tx, pause)
}

// queueStint has a whole-node job that has given its nodes up ask for others after a pause.
func (j *liveJob) queueStint(tx *control.Tx, pause time.Duration) {
	j.Stint.Lease = ""
	j.Stint.Targets = nil
	j.Stint.NotBefore = tx.Now.Add(pause)
	j.State = fleet.Queued
	j.Tasks.Begun = 0
	tx.Publish(Topic(j.ID))
	tx.At(j.Stint.NotBefore, j.askForNodes)
}

// cancelStint stops whatever a whole-node job is at.
func (j *liveJob) cancelStint(tx *control.Tx) {
	if op := tx.Operation(j.Stint.Operation); op != nil {
		tx.StopOperation(op)
	} else {
		lease.Drop(tx, j.Stint.Lease)
		j.settle(tx)
	}
}

func (j *liveJob) whyStint(s *control.State, nodes []place.Node) string {
	switch stint := j.Stint; {
	case stint.Operation != "":
		return s.WhyWaiting(s.Operation(stint.Operation), nodes)
	case stint.Lease != "":
		return "its lease waits: " + lease.Why(s, stint.Lease)
	default:
		return "reimaging has been failing, so it backs off until " + stint.NotBefore.UTC().Format(time.RFC3339)
	}
}
