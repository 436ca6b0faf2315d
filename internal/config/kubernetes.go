package config

import (
	"strings"
	"time"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
	"github.com/ostler-fleet/ostler/internal/policy/podcheck"
)

// Kubernetes is the server's part of the settings for clusters. The agents' part is in Site.Agent.
type Kubernetes struct {
	MaxRetries int  // startup retries
	Cordon     bool // a hold cordons a Kubernetes node
	Checks     *podcheck.Checks
}

const kubernetes = "kubernetes"

type kubernetesSection struct {
	FailedPodExpiry           time.Duration       `json:"failedPodExpiry"`
	MinimumPodAge             time.Duration       `json:"minimumPodAge"`
	MaxTerminatedPods         int                 `json:"maxTerminatedPods"`
	StuckTerminatingPodExpiry time.Duration       `json:"stuckTerminatingPodExpiry"`
	MaxRetries                int                 `json:"maxRetries"`
	Cordon                    bool                `json:"cordon"`
	SteadyAfter               time.Duration       `json:"steadyAfter"`
	Probe                     link.Probe          `json:"probe"`
	PendingPodChecks          fleet.PendingChecks `json:"pendingPodChecks"`
	FailedPodChecks           fleet.FailedChecks  `json:"failedPodChecks"`
}

func (s kubernetesSection) check(w *walker) (Kubernetes, link.Kubernetes) {
	within(w, "kubernetes.maxTerminatedPods", s.MaxTerminatedPods, 0, 1_000_000)
	within(w, "kubernetes.maxRetries", s.MaxRetries, 0, 1000)
	within(w, "kubernetes.steadyAfter", s.SteadyAfter, 0, 30*day)
	s.checkProbe(w)

	written := fleet.PodChecks{Pending: s.PendingPodChecks, Failed: s.FailedPodChecks}
	checks, problems := podcheck.New(written)
	for _, p := range problems {
		w.problem(field(kubernetes).key(p.Field), p.Cause, p.Remedy)
	}
	return Kubernetes{MaxRetries: s.MaxRetries, Cordon: s.Cordon, Checks: checks}, link.Kubernetes{
		FailedPodExpiry: s.FailedPodExpiry, MinimumPodAge: s.MinimumPodAge, MaxTerminatedPods: s.MaxTerminatedPods,
		StuckTerminatingPodExpiry: s.StuckTerminatingPodExpiry, Checks: written, Probe: s.Probe, SteadyAfter: s.SteadyAfter,
	}
}

func (s kubernetesSection) checkProbe(w *walker) {
	const at field = "kubernetes.probe"
	switch p := s.Probe; {
	case strings.ContainsAny(p.Image, " \t\r\n"):
		w.problem(at.key("image"), "kubernetes.probe.image has a space in it", "give only the image's name, and put the program under command")
	case len(p.Command) > 0 && p.Command[0] == "":
		w.problem(at.key("command"), "kubernetes.probe.command names no program", "give one, as in [nvidia-smi], or write [] for the image's own")
	case len(p.Command) > 0 && p.Image == "":
		w.problem(at.key("command"), "kubernetes.probe has a command, but no image to run it in", "add image, or remove command")
	}
	within(w, at.key("timeout"), s.Probe.Timeout, 10*time.Millisecond, day)
}
