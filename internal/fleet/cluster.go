package fleet

import "time"

// A ClusterRole says what the agent of a Kubernetes cluster does there.
type ClusterRole string

// The roles.
const (
	Executor ClusterRole = "executor" // it runs jobs as pods
	Guard    ClusterRole = "guard"    // it watches everybody's pods, and schedules nothing
)

// A Member is one of a cluster's nodes, as Kubernetes has it.
type Member struct {
	Name     string    `json:"name"`
	Gone     bool      `json:"gone,omitempty"`
	Platform string    `json:"platform,omitempty"`
	Capacity Resources `json:"capacity,omitzero"`
	Pods     int       `json:"pods,omitempty"`
	NotReady bool      `json:"not_ready,omitempty"`
	Labels   string    `json:"labels,omitempty"` // as Facts has them
	// ControlPlane is set if a taint keeps it for that.
	ControlPlane bool `json:"control_plane,omitempty"`
	// CordonedBy names whoever has cordoned it, unless that is this agent.
	CordonedBy string `json:"cordoned_by,omitempty"`
	// Uncordoned is the id of the hold whose cordon somebody has taken off.
	Uncordoned string `json:"uncordoned,omitempty"`
}

// A Cordon asks for a member to be made unschedulable, because of a hold.
type Cordon struct {
	Member string `json:"member"`
	Hold   string `json:"hold"`
	Reason string `json:"reason"`
}

// A PodLaunch is what a cluster needs of a Launch besides.
type PodLaunch struct {
	Namespace string `json:"namespace,omitempty"` // empty for the agent's first
	Image     string `json:"image,omitempty"`
	Spec      string `json:"spec,omitempty"` // a pod spec as JSON, in place of Image and the command
	// Asked is the job's own memory request. A retry may have been given more.
	Asked Bytes `json:"asked,omitempty"`
	// On is the only member that will do, if it is set.
	On string `json:"on,omitempty"`
	// Patience, unless zero, is how long it may wait for a node, whatever the checks allow.
	Patience time.Duration `json:"patience,omitempty"`
	// Exclude are the members that the pod must not go to.
	Exclude []string `json:"exclude,omitempty"`
}

// A Return is why a run that may never have started goes back to the queue, at no cost in retries.
type Return string

// The reasons for a return.
const (
	Unstarted Return = "unstarted" // a check says so; a task has only so many of these
	NoRoom    Return = "no-room"   // the cluster was full
	Withdrawn Return = "withdrawn" // it had no node yet, and could have gone to one that has since been held
	Ahead     Return = "ahead"     // it was waiting for a slot on a node that was lost
)

// SightedKind is the kind of work of the runs that sightings become.
const SightedKind = "pod"

// A Sighting is a guard's word on a pod that is not ostler's: it has failed, succeeded, or stayed ready.
type Sighting struct {
	// ID is the same whenever the same thing is seen, and has the form of a run's id.
	ID  string `json:"id"`
	Pod string `json:"pod"` // as "namespace/name"
	// Workload is what owns it, as "namespace/Deployment/name".
	Workload string  `json:"workload"`
	Member   string  `json:"member"`
	Outcome  Outcome `json:"outcome"`
}
