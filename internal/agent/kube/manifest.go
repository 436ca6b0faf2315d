package kube

import (
	"encoding/json"
	"iter"
	"math"
	"slices"
	"strings"
	"time"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/link"
)

// podName differs for each run, so a pod that is kept never stands in a retry's way.
func podName(run string) string { return "ostler-" + run }

// manifest returns a run's pod.
func manifest(r *record, agent string, settings link.Settings) (*core.Pod, error) {
	launch := r.Launch
	pod := &core.Pod{ObjectMeta: meta.ObjectMeta{Name: podName(r.Run), Namespace: r.Namespace, Labels: map[string]string{agentLabel: agent, runLabel: r.Run}}}
	if r.Origin != nil {
		pod.Labels[jobLabel] = r.Origin.Work
	}
	spec := &pod.Spec
	if launch.Pod.Spec == "" {
		spec.Containers = []core.Container{mainContainer(launch)}
	} else if err := json.Unmarshal([]byte(launch.Pod.Spec), spec); err != nil {
		return nil, err
	}
	confide(pod, launch.Secrets)
	for c := range containersOf(spec) {
		c.Env = append(environment(r.Run, launch.Env), c.Env...)
		if asked := launch.Pod.Asked; launch.Pod.Spec != "" && asked > 0 && launch.Request.Memory > asked {
			raiseMemory(&c.Resources, float64(launch.Request.Memory)/float64(asked))
		}
	}
	spec.RestartPolicy, spec.AutomountServiceAccountToken = core.RestartPolicyNever, new(false)
	if launch.Timeout > 0 {
		spec.ActiveDeadlineSeconds = wholeSeconds(launch.Timeout)
	}
	if spec.TerminationGracePeriodSeconds == nil {
		spec.TerminationGracePeriodSeconds = wholeSeconds(settings.KillAfter)
	}
	addHelpers(spec, launch, settings.Files.HelperImage)
	confine(spec, launch.Pod.On, launch.Pod.Exclude)
	return pod, nil
}

func containersOf(spec *core.PodSpec) iter.Seq[*core.Container] {
	var all []*core.Container
	for _, containers := range [][]core.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			all = append(all, &containers[i])
		}
	}
	return slices.Values(all)
}

// wholeSeconds is never 0, which would have Kubernetes forget a pod without waiting for its end.
func wholeSeconds(d time.Duration) *int64 { return new(max(int64(math.Ceil(d.Seconds())), 1)) }

func mainContainer(launch fleet.Launch) core.Container {
	c := core.Container{Name: fleet.MainContainer, Image: launch.Pod.Image, Command: literal(launch.Command), WorkingDir: launch.Workdir,
		Resources: core.ResourceRequirements{Requests: core.ResourceList{}, Limits: core.ResourceList{}}}
	if cpu := launch.Request.CPU; cpu > 0 {
		c.Resources.Requests[core.ResourceCPU] = *resource.NewMilliQuantity(int64(cpu), resource.DecimalSI)
	}
	if memory := launch.Request.Memory; memory > 0 {
		size := *resource.NewQuantity(int64(memory), resource.BinarySI)
		c.Resources.Requests[core.ResourceMemory], c.Resources.Limits[core.ResourceMemory] = size, size
	}
	for name, count := range launch.Request.Devices.All { // a limit stands for the request too
		c.Resources.Limits[core.ResourceName(fleet.ExtendedName(name))] = *resource.NewQuantity(int64(count), resource.DecimalSI)
	}
	return c
}

// literal keeps Kubernetes from taking $(NAME) in a user's text for a variable.
func literal(words []string) (escaped []string) {
	for _, word := range words {
		escaped = append(escaped, strings.ReplaceAll(word, "$", "$$"))
	}
	return escaped
}

func environment(run string, pairs []string) []core.EnvVar {
	env := []core.EnvVar{
		{Name: "OSTLER_NODE", ValueFrom: &core.EnvVarSource{FieldRef: &core.ObjectFieldSelector{FieldPath: "spec.nodeName"}}},
		{Name: "OSTLER_RUN", Value: run},
		{Name: "OSTLER_TERMINATION_LOG", Value: core.TerminationMessagePathDefault},
	}
	for _, pair := range literal(pairs) {
		name, value, _ := strings.Cut(pair, "=")
		env = append(env, core.EnvVar{Name: name, Value: value})
	}
	return env
}

func raiseMemory(r *core.ResourceRequirements, factor float64) {
	for _, list := range []core.ResourceList{r.Requests, r.Limits} {
		if size, set := list[core.ResourceMemory]; set {
			list[core.ResourceMemory] = *resource.NewQuantity(int64(float64(size.Value())*factor), resource.BinarySI)
		}
	}
}

// confine keeps a pod to one node, or off some. Terms are alternatives, so each gets all of them, and a requirement on a field takes only one value.
func confine(spec *core.PodSpec, on string, excluded []string) {
	var off []core.NodeSelectorRequirement
	if on != "" {
		off = append(off, core.NodeSelectorRequirement{Key: meta.ObjectNameField, Operator: core.NodeSelectorOpIn, Values: []string{on}})
	} else if len(excluded) == 0 {
		return
	}
	for _, node := range excluded {
		off = append(off, core.NodeSelectorRequirement{Key: meta.ObjectNameField, Operator: core.NodeSelectorOpNotIn, Values: []string{node}})
	}
	required := made(&made(&made(&spec.Affinity).NodeAffinity).RequiredDuringSchedulingIgnoredDuringExecution)
	if len(required.NodeSelectorTerms) == 0 {
		required.NodeSelectorTerms = make([]core.NodeSelectorTerm, 1)
	}
	for i := range required.NodeSelectorTerms {
		term := &required.NodeSelectorTerms[i]
		term.MatchFields = slices.Concat(term.MatchFields, off)
	}
}

// made returns what a pointer points to, which it first makes if that is nothing.
func made[T any](p **T) *T {
	if *p == nil {
		*p = new(T)
	}
	return *p
}
