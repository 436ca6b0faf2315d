package kube

import (
	"slices"
	"strings"
	"time"

	core "k8s.io/api/core/v1"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// maxWitnesses is how many of a crashed pod's siblings are set against it.
const maxWitnesses = 3

func crashing(p *core.Pod) bool {
	return readySince(p).IsZero() && slices.ContainsFunc(statuses(p), func(c core.ContainerStatus) bool {
		end, _ := lastCrash(c, p.Spec.RestartPolicy)
		return end != nil
	})
}

// mostlyCrashing reports whether several of the workloads that have pods on a node are crashing
// there, and more than are ready. A DaemonSet that is ready says little, since it began with the node.
func mostlyCrashing(pods []*core.Pod) bool {
	failing, ready := make(map[string]bool), make(map[string]bool)
	for _, p := range pods {
		switch workload := workloadOf(p); {
		case !watched(p) || ended(p):
		case crashing(p):
			failing[workload] = true
		case !readySince(p).IsZero() && !strings.Contains(workload, "/DaemonSet/"):
			ready[workload] = true
		}
	}
	return len(failing) > max(len(ready), 1)
}

// witnesses returns a success for some of a crashed pod's siblings that are ready on other nodes. In a quiet
// cluster nothing else begins and succeeds, and the ledger would take a broken node's crashes for an outage.
func witnesses(crash fleet.Sighting, siblings []*core.Pod, now time.Time) (all []fleet.Sighting) {
	for _, p := range siblings {
		heard := func(s fleet.Sighting) bool { return s.Member == p.Spec.NodeName }
		if watched(p) && !ended(p) && !readySince(p).IsZero() && !heard(crash) && !slices.ContainsFunc(all, heard) && len(all) < maxWitnesses {
			all = append(all, sighting(p, "witness/"+crash.ID, fleet.Outcome{Started: now, Ended: now}))
		}
	}
	return all
}
