package metrics

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/control"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/work/job"
	"github.com/ostler-fleet/ostler/internal/work/service"
)

func gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

var (
	nodes       = gauge("ostler_nodes", "Nodes, by state.", "pool", "state")
	slots       = gauge("ostler_slots", "How many runs the nodes take at once, whatever their state.", "pool")
	slotsUsed   = gauge("ostler_slots_used", "Runs that take a slot.", "pool")
	holds       = gauge("ostler_holds", "Holds, by the kind of party that placed them.", "pool", "owner")
	nodeHeld    = gauge("ostler_node_held", "1 for each node and each kind of party that holds it.", "node", "pool", "owner")
	brakeHeld   = gauge("ostler_brake_held_nodes", "Nodes whose holds count against the brake.", "pool")
	brakeLimit  = gauge("ostler_brake_limit_nodes", "How many nodes the brake lets outcomes take down.", "pool")
	brakeSpared = gauge("ostler_brake_spared_nodes", "Convicted nodes that the brake keeps in service.", "pool")
	queued      = gauge("ostler_queue_waiting_tasks", "Tasks that wait for a run.", "queue")
	running     = gauge("ostler_queue_running_tasks", "Tasks that have a run.", "queue")
	oldest      = gauge("ostler_queue_oldest_wait_seconds", "The longest that any task has been waiting for a node.", "queue")
	services    = gauge("ostler_services", "Services, by state.", "state")
	restoring   = gauge("ostler_restore_mode", "1 while the site is in restore mode.")
	writable    = gauge("ostler_database_writable", "0 from a failure of the database until it has taken a write again.")
)

// Each of these has a series even at 0, so that a graph has no gaps.
var (
	nodeStates    = []fleet.NodeState{fleet.NodeUp, fleet.NodeSuspect, fleet.NodeDown, fleet.NodeUnreachable}
	holdOwners    = []fleet.HoldOwner{fleet.HeldByPerson, fleet.HeldByLedger, fleet.HeldByHealth, fleet.HeldByCordon, fleet.HeldByReimage, fleet.HeldByPattern, fleet.HeldByTenant, fleet.HeldByEnrolment}
	serviceStates = []string{api.ServiceStarting, api.ServiceRunning, api.ServiceDegraded, api.ServiceStopped, api.ServiceFailed}
)

// gauges reads the live state.
type gauges struct{ writer *control.Writer }

// Describe implements prometheus.Collector. It declares nothing, which the registry allows.
func (gauges) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector. The writer waits only while the numbers are copied.
func (g gauges) Collect(out chan<- prometheus.Metric) {
	var r readings
	err := g.writer.View(func(s *control.State) error { r.take(s, time.Now()); return nil })
	// With no state to read, the other gauges are absent rather than wrong.
	r.add(writable, bit(err == nil && g.writer.Trouble() == nil))
	for _, one := range r {
		out <- prometheus.MustNewConstMetric(one.desc, prometheus.GaugeValue, one.value, one.labels...)
	}
}

type reading struct {
	desc   *prometheus.Desc
	value  float64
	labels []string
}

type readings []reading

func (r *readings) add(desc *prometheus.Desc, value int, labels ...string) {
	*r = append(*r, reading{desc, float64(value), labels})
}

func (r *readings) take(s *control.State, now time.Time) {
	for _, c := range s.Classes() {
		r.takeClass(c)
	}
	for queue, b := range job.Backlogs(s, now) {
		r.add(queued, b.Queued, queue)
		r.add(running, b.Running, queue)
		*r = append(*r, reading{oldest, b.Oldest.Seconds(), []string{queue}})
	}
	counts := service.States(s, now)
	for _, state := range serviceStates {
		r.add(services, counts[state], state)
	}
	r.add(restoring, bit(s.Restoring()))
}

func (r *readings) takeClass(c *control.Class) {
	pool := text(c.Name)
	for _, state := range nodeStates {
		r.add(nodes, c.States[state], pool, string(state))
	}
	r.add(slots, c.Slots, pool)
	r.add(slotsUsed, c.Running, pool)
	r.add(brakeHeld, c.Held, pool)
	r.add(brakeLimit, c.Limit, pool)
	r.add(brakeSpared, c.Braked, pool)

	byOwner := make(map[fleet.HoldOwner]int)
	for _, n := range c.Nodes {
		for i, h := range n.Holds {
			byOwner[h.Owner]++
			if !slices.ContainsFunc(n.Holds[:i], func(earlier fleet.Hold) bool { return earlier.Owner == h.Owner }) {
				r.add(nodeHeld, 1, n.Name, pool, string(h.Owner))
			}
		}
	}
	for _, owner := range holdOwners {
		r.add(holds, byOwner[owner], pool, string(owner))
	}
}

func bit(set bool) int {
	if set {
		return 1
	}
	return 0
}
