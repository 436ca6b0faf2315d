package kube

import (
	"cmp"
	"path"
	"slices"
	"time"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A pod with files has an emptyDir as its working folder, and helpers that only wait, while the executor runs tar in them.
// The second is a regular container, so the pod and its files last until the executor has come, however long it is away.
const (
	inputHelper, outputHelper = "ostler-input", "ostler-output"
	workVolume, workPath      = "ostler-work", "/ostler/work"
	// A helper ends when the file doneFile appears, in a volume that the work does not have.
	helperVolume, helperPath = "ostler-helper", "/ostler/helper"
	doneFile                 = helperPath + "/done"
	// lateness is added to the deadline of a pod that keeps files. The executor enforces the real one, and takes the files first.
	lateness = 10 * time.Minute
)

// addHelpers gives a pod its working folder, and the containers through which that is filled and emptied.
func addHelpers(spec *core.PodSpec, launch fleet.Launch, image string) {
	if launch.Cargo == nil || len(spec.Containers) == 0 {
		return
	}
	main := mainIn(spec)
	work := core.VolumeMount{Name: workVolume, MountPath: workPath}
	for c := range containersOf(spec) {
		if c.VolumeMounts = append(c.VolumeMounts, work); !path.IsAbs(c.WorkingDir) {
			c.WorkingDir = path.Join(workPath, c.WorkingDir)
		}
	}
	small := core.ResourceList{core.ResourceCPU: resource.MustParse("10m"), core.ResourceMemory: resource.MustParse("16Mi")}
	helper := func(name, script string) core.Container {
		return core.Container{
			Name: name, Image: image, Command: []string{"sh", "-c", script}, WorkingDir: workPath, SecurityContext: helperContext(spec, main),
			VolumeMounts: []core.VolumeMount{work, {Name: helperVolume, MountPath: helperPath, SubPath: name}},
			Resources:    core.ResourceRequirements{Requests: small, Limits: core.ResourceList{core.ResourceCPU: resource.MustParse("1"), core.ResourceMemory: resource.MustParse("256Mi")}},
		}
	}
	const wait = `trap "exit 1" TERM; until [ -e ` + doneFile + ` ]; do sleep 0.2; done`
	// With no input it shows that the image can be had, before the work starts.
	first := helper(inputHelper, map[bool]string{true: wait, false: ":"}[launch.Cargo.HasInput()])
	if launch.Cargo.HasOutputs() {
		if spec.Containers = append(spec.Containers, helper(outputHelper, wait)); launch.Timeout > 0 {
			spec.ActiveDeadlineSeconds = wholeSeconds(launch.Timeout + lateness)
		}
	}
	spec.InitContainers = slices.Insert(spec.InitContainers, 0, first)
	for _, name := range []string{workVolume, helperVolume} {
		spec.Volumes = append(spec.Volumes, core.Volume{Name: name, VolumeSource: core.VolumeSource{EmptyDir: &core.EmptyDirVolumeSource{}}})
	}
}

func mainIn(spec *core.PodSpec) core.Container {
	return spec.Containers[max(slices.IndexFunc(spec.Containers, func(c core.Container) bool { return c.Name == fleet.MainContainer }), 0)]
}

// helperContext is the main container's, less its privileges, so that the helpers pass whatever admission that does.
func helperContext(spec *core.PodSpec, main core.Container) *core.SecurityContext {
	own, pod := cmp.Or(main.SecurityContext, &core.SecurityContext{}), cmp.Or(spec.SecurityContext, &core.PodSecurityContext{})
	c := &core.SecurityContext{
		RunAsUser: cmp.Or(own.RunAsUser, pod.RunAsUser), RunAsGroup: own.RunAsGroup, RunAsNonRoot: cmp.Or(own.RunAsNonRoot, pod.RunAsNonRoot),
		SeccompProfile: own.SeccompProfile, AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
	}
	if own.Capabilities != nil {
		c.Capabilities = &core.Capabilities{Drop: own.Capabilities.Drop}
	}
	if c.RunAsUser == nil && c.RunAsNonRoot != nil && *c.RunAsNonRoot {
		c.RunAsUser = new(int64(65534))
	}
	return c
}

// namesUser reports whether a pod says who its work runs as. If not, only its image knows.
func namesUser(spec *core.PodSpec) bool {
	if len(spec.Containers) == 0 {
		return false
	}
	own := mainIn(spec).SecurityContext
	return own != nil && own.RunAsUser != nil || spec.SecurityContext != nil && spec.SecurityContext.RunAsUser != nil
}

func helperRuns(p *core.Pod, name string) bool {
	return p != nil && slices.ContainsFunc(statuses(p), func(c core.ContainerStatus) bool { return c.Name == name && c.State.Running != nil })
}

// asWork returns a run's pod as it would be without its helpers. They show only while they keep the work from starting.
func asWork(p *core.Pod, timeout time.Duration) *core.Pod {
	if p == nil || !slices.ContainsFunc(p.Spec.InitContainers, func(c core.Container) bool { return c.Name == inputHelper }) {
		return p
	}
	p = p.DeepCopy()
	s := &p.Status
	coming := slices.ContainsFunc(s.ContainerStatuses, func(c core.ContainerStatus) bool { return c.Name == outputHelper && c.State.Waiting != nil })
	s.InitContainerStatuses = slices.DeleteFunc(s.InitContainerStatuses, func(c core.ContainerStatus) bool {
		return c.Name == inputHelper && c.State.Terminated != nil && c.State.Terminated.ExitCode == 0
	})
	if coming && !ended(p) {
		return p
	}
	s.ContainerStatuses = slices.DeleteFunc(s.ContainerStatuses, func(c core.ContainerStatus) bool { return c.Name == outputHelper })
	if !slices.ContainsFunc(p.Spec.Containers, func(c core.Container) bool { return c.Name == outputHelper }) {
		return p
	}
	if s.Reason == fleet.ReasonDeadlineExceeded && s.StartTime != nil && workFinish(p).Before(s.StartTime.Add(timeout)) {
		s.Reason, s.Message = "", "" // only the helper was left, and the executor did not come
	}
	if len(s.ContainerStatuses) > 0 && s.Reason == "" && !slices.ContainsFunc(s.ContainerStatuses, func(c core.ContainerStatus) bool { return c.State.Terminated == nil }) {
		if s.Phase = core.PodSucceeded; !windingDown(p) {
			s.Phase = core.PodFailed
		}
	}
	return p
}

// workFinish returns when the last of a pod's regular containers finished.
func workFinish(p *core.Pod) time.Time {
	return finishOf(&core.Pod{Status: core.PodStatus{ContainerStatuses: p.Status.ContainerStatuses}})
}

// judgeTimeout enforces the timeout of a pod that keeps files, which Kubernetes would end with its helper.
func judgeTimeout(r *record, p *core.Pod, now time.Time) ruling {
	if !r.Launch.Cargo.HasOutputs() || r.Launch.Timeout == 0 || p.Status.StartTime == nil {
		return ruling{}
	} else if at := p.Status.StartTime.Add(r.Launch.Timeout); now.Before(at) {
		return ruling{recheck: at}
	}
	return ruling{verdict: &fleet.Outcome{Evidence: fleet.Evidence{
		Reason: fleet.ReasonDeadlineExceeded, Message: "the run was still going at its timeout of " + fleet.FormatDuration(r.Launch.Timeout),
	}}}
}
