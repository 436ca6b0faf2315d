package kube

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

// A probe is a pod that is wanted on a member, until it has given its result.
type probe struct {
	link.Probe
	token    string // tells its pod from an earlier probe's, which has the same name
	deadline time.Time
}

func (c *Cluster) wantProbes(members []string) {
	for _, name := range members {
		if c.probes[name] == nil && c.settings != nil {
			settings := c.settings.Kubernetes.Probe
			c.probes[name] = &probe{Probe: settings, token: rand.Text(), deadline: time.Now().Add(settings.Timeout)}
			c.queue.Add(task{probeTask, name})
		}
	}
}

// probe takes a member's probe one step on, and removes a pod that none wants.
func (c *Cluster) probe(ctx context.Context, member string) error {
	c.mu.Lock()
	p := c.probes[member]
	c.mu.Unlock()
	namespace, name := c.Namespaces[0], fmt.Sprintf("ostler-probe-%.8x", sha256.Sum256([]byte(c.id+member)))
	pods, pod := c.Client.Pods(namespace), lookUp[core.Pod](keyOf(namespace, name), c.cache.pods...)
	if p != nil && pod != nil && pod.Labels[probeLabel] == p.token {
		if result, over := p.judge(pod, c.cache.eventsOf(keyOf(namespace, name), pod), time.Now()); over {
			c.probed(member, result)
			p = nil
		}
	}
	if pod != nil && (p == nil || pod.Labels[probeLabel] != p.token) {
		// It has nothing to save, and its node may be unable to say that it has stopped.
		return unlessGone(pods.Delete(ctx, name, meta.DeleteOptions{GracePeriodSeconds: new(int64(0))}))
	} else if p == nil {
		return nil
	}
	if c.remind(task{probeTask, member}, p.deadline); pod != nil {
		return nil
	}
	_, err := pods.Create(ctx, p.pod(name, member, c.id), meta.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	} else if err != nil && (isRefusal(err) || time.Now().After(p.deadline)) {
		c.probed(member, link.Health{Broken: true, Reason: "it could not be created: " + err.Error()})
		return nil
	}
	return err
}

func (c *Cluster) probed(member string, result link.Health) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.probes, member)
	c.tell(link.FromAgent{Cluster: &link.ClusterNews{Probed: []link.Probed{{Member: member, Health: result}}}})
}

func (p *probe) judge(pod *core.Pod, events []fleet.PodEvent, now time.Time) (result link.Health, over bool) {
	why := strings.Join(strings.Fields(read(pod, events).Evidence.ErrorMessage()), " ")
	switch pod.Status.Phase {
	case core.PodSucceeded:
		return link.Health{Passed: true}, true
	case core.PodFailed:
		return link.Health{Reason: why}, true
	}
	return link.Health{Reason: cmp.Or(why, "it had not ended after "+fleet.FormatDuration(p.Timeout))}, !now.Before(p.deadline)
}

// pod is bound to its node, which is how it passes the cordon, and meets Pod Security's restricted.
func (p *probe) pod(name, member, agent string) *core.Pod {
	const nobody = 65534
	return &core.Pod{
		ObjectMeta: meta.ObjectMeta{Name: name, Labels: map[string]string{agentLabel: agent, probeLabel: p.token}},
		Spec: core.PodSpec{
			NodeName: member, RestartPolicy: core.RestartPolicyNever, AutomountServiceAccountToken: new(false),
			Tolerations:     []core.Toleration{{Operator: core.TolerationOpExists}},
			SecurityContext: &core.PodSecurityContext{RunAsNonRoot: new(true), RunAsUser: new(int64(nobody)), SeccompProfile: &core.SeccompProfile{Type: core.SeccompProfileTypeRuntimeDefault}},
			Containers: []core.Container{{
				Name: fleet.MainContainer, Image: p.Image, Command: literal(p.Command), TerminationMessagePolicy: core.TerminationMessageFallbackToLogsOnError,
				SecurityContext: &core.SecurityContext{AllowPrivilegeEscalation: new(false), Capabilities: &core.Capabilities{Drop: []core.Capability{"ALL"}}},
			}},
		},
	}
}
