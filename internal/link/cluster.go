package link

import (
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// FeatureClusters is in every Welcome. The last release's Kubernetes agents refuse a server that does not offer it.
const FeatureClusters = "clusters"

// ClusterNews is what has changed in a cluster.
type ClusterNews struct {
	Members []fleet.Member `json:"members,omitempty"`
	// Sightings are sent again on each link, until they are acknowledged like outcomes.
	Sightings []fleet.Sighting `json:"sightings,omitempty"`
	Probed    []Probed         `json:"probed,omitempty"`
}

// Probed is the result of a probe pod on a member.
type Probed struct {
	Member string `json:"member"`
	Health
}

// ClusterOrders are what a commit asks of a cluster's agent, besides runs.
type ClusterOrders struct {
	// Cordons is all that the agent is to keep cordoned. It uncordons what else it has cordoned.
	Cordons []fleet.Cordon `json:"cordons,omitempty"`
	// Doubted is set while the records may be old, and then nothing is uncordoned.
	Doubted bool     `json:"doubted,omitempty"`
	Probe   []string `json:"probe,omitempty"` // members
}

// Kubernetes is the site's settings that bear on a cluster's agent.
type Kubernetes struct {
	FailedPodExpiry           time.Duration   `json:"failed_pod_expiry"`
	MinimumPodAge             time.Duration   `json:"minimum_pod_age"`
	MaxTerminatedPods         int             `json:"max_terminated_pods"`
	StuckTerminatingPodExpiry time.Duration   `json:"stuck_terminating_pod_expiry"`
	Checks                    fleet.PodChecks `json:"checks"`
	Probe                     Probe           `json:"probe"`
	// SteadyAfter is how long a pod that is meant to stay up must be ready, to count in its node's favour.
	SteadyAfter time.Duration `json:"steady_after"`
}

// A Probe is the pod that shows a cordoned node to be sound again, by exiting 0.
type Probe struct {
	Image   string        `json:"image"` // empty for no probe
	Command []string      `json:"command"`
	Timeout time.Duration `json:"timeout"`
}
