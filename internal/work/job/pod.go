package job

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	security "k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"
	strict "sigs.k8s.io/json"

	"github.com/ostler-fleet/ostler/api"
	"github.com/ostler-fleet/ostler/internal/fleet"
	"github.com/ostler-fleet/ostler/internal/work/check"
)

// A Pod says how a job's runs are made on Kubernetes.
type Pod struct {
	Cluster   string `json:"cluster,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Image     string `json:"image,omitempty"`
	Spec      string `json:"spec,omitempty"` // as JSON
	// Privileges says how the spec goes beyond Pod Security's baseline, if it does.
	Privileges string `json:"privileges,omitempty"`
}

// checkPod checks the keys of a job that runs on Kubernetes, and returns nil for any other. It
// returns a pod spec's request too. What ostler has no stake in is left for Kubernetes to judge.
func checkPod(c *check.Checker, in api.JobSpec) (*Pod, fleet.Resources) {
	p := &Pod{Cluster: in.Cluster, Namespace: in.Namespace, Image: in.Image, Spec: string(in.PodSpec)}
	refuse := func(why, remedy string, keys ...given) {
		for _, key := range keys {
			if key.given {
				c.Fault(key.name, key.name+" "+why, remedy)
			}
		}
	}
	if p.Image == "" && p.Spec == "" {
		refuse("is for a job that runs on Kubernetes", "give it an image or a podSpec", given{"cluster", p.Cluster != ""}, given{"namespace", p.Namespace != ""})
		return nil, fleet.Resources{}
	}
	refuse("is not for a job that runs on Kubernetes", "leave it out", given{"nodes", in.Nodes != nil})
	if p.Namespace != "" && validation.IsDNS1123Label(p.Namespace) != nil {
		c.Fault("namespace", fmt.Sprintf("%.80q cannot name a namespace", p.Namespace), "use lower-case letters, digits and -")
	}
	if c.Text("image", p.Image); p.Spec == "" {
		return p, fleet.Resources{}
	}
	refuse("cannot stand beside podSpec", "give it to one of the pod's containers",
		given{"image", p.Image != ""}, given{"command", len(in.Command) > 0}, given{"workdir", in.Workdir != ""}, given{"cpu", in.CPU != ""}, given{"memory", in.Memory != ""},
		given{"gpus", in.GPUs != 0}, given{"resources", len(in.Resources) > 0})
	spec, ok := readPodSpec(c, p.Spec)
	if !ok {
		return p, fleet.Resources{}
	}
	const noToken = "leave it out; jobs get no service account token"
	refuse("would give the pod a token", noToken,
		given{"podSpec.automountServiceAccountToken", spec.AutomountServiceAccountToken != nil && *spec.AutomountServiceAccountToken},
		given{"podSpec.volumes", slices.ContainsFunc(spec.Volumes, projectsCredentials)})
	refuse("would pass over the scheduler, and the nodes that are held", "use nodeSelector", given{"podSpec.nodeName", spec.NodeName != ""})
	refuse("must be Never, since each attempt is a run of its own", "leave it out, and give the job a retryPolicy",
		given{"podSpec.restartPolicy", spec.RestartPolicy != "" && spec.RestartPolicy != core.RestartPolicyNever})
	refuse("is missing", "list at least one, each with a name and an image", given{"podSpec.containers", len(spec.Containers) == 0})
	p.Privileges = privileges(&spec)
	return p, requestOf(&spec)
}

// A given is a key of a job, and whether the job has it.
type given struct {
	name  string
	given bool
}

var quotedField = regexp.MustCompile(`"([^"]+)"`)

func readPodSpec(c *check.Checker, text string) (spec core.PodSpec, ok bool) {
	const remedy = "write it as the spec of a Kubernetes pod, which begins with containers"
	if len(text) >= int(check.MaxText) {
		c.Fault("podSpec", fmt.Sprintf("podSpec takes %s, and the limit is %s", fleet.Bytes(len(text)), check.MaxText), "put the long part in the image, or in a ConfigMap")
		return spec, false
	}
	unknown, err := strict.UnmarshalStrict([]byte(text), &spec)
	if err != nil {
		c.Fault("podSpec", "podSpec cannot be read: "+strings.TrimPrefix(err.Error(), "json: "), remedy+"; put quotes around a number that is meant as text")
	}
	for _, err := range unknown {
		field := "podSpec"
		if m := quotedField.FindStringSubmatch(err.Error()); m != nil {
			field += "." + m[1]
		}
		c.Fault(field, "podSpec has the "+err.Error(), remedy)
	}
	return spec, err == nil && unknown == nil
}

// mountsSharedVolume reports whether the pod can write to storage that outlasts it.
func (p *Pod) mountsSharedVolume() bool {
	var spec core.PodSpec
	_, _ = strict.UnmarshalStrict([]byte(p.Spec), &spec) // The spec was checked at submission, and an empty one has no volumes.
	return slices.ContainsFunc(spec.Volumes, func(v core.Volume) bool {
		own := v.EmptyDir != nil || v.Ephemeral != nil || v.VolumeSource == core.VolumeSource{}
		readOnly := v.ConfigMap != nil || v.Secret != nil || v.Projected != nil || v.DownwardAPI != nil || v.Image != nil ||
			v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ReadOnly
		return !own && !readOnly
	})
}

func projectsCredentials(v core.Volume) bool {
	return v.Projected != nil && slices.ContainsFunc(v.Projected.Sources, func(s core.VolumeProjection) bool {
		return s.ServiceAccountToken != nil || s.PodCertificate != nil
	})
}

// runsSecret matches, as a JSON string, the name of the Secret in which an executor puts a run's secrets.
var runsSecret = regexp.MustCompile(`"ostler-[0-9a-f]{16}"`)

// privileges lists what only an admin may ask for: what baseline forbids, and what would let a pod act as or displace others.
func privileges(spec *core.PodSpec) string {
	evaluator, err := policy.NewEvaluator(policy.DefaultChecks(), nil)
	if err != nil {
		return "checks that could not be loaded: " + err.Error()
	}
	baseline := security.LevelVersion{Level: security.LevelBaseline, Version: security.LatestVersion()}
	var all []string
	if result := policy.AggregateCheckResults(evaluator.EvaluatePod(baseline, &meta.ObjectMeta{}, spec)); !result.Allowed {
		all = append(all, result.ForbiddenDetail())
	}
	if account := cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount, "default"); account != "default" {
		all = append(all, "the service account "+account)
	}
	if strings.HasPrefix(spec.PriorityClassName, "system-") {
		all = append(all, "the priority class "+spec.PriorityClassName)
	}
	// A spec can name a Secret in a dozen places, so the name is looked for anywhere in it.
	text, _ := json.Marshal(spec) // It came as JSON.
	if name := runsSecret.Find(text); name != nil {
		all = append(all, "another run's Secret "+string(name))
	}
	return strings.Join(all, ", ")
}

// requestOf returns what the scheduler sets aside for a pod. A limit stands for a request that is left out.
func requestOf(spec *core.PodSpec) (total fleet.Resources) {
	of := func(r core.ResourceRequirements) fleet.Resources {
		devices := make(map[string]int)
		for name, limit := range r.Limits { // of these, a request must be the limit
			if own := fleet.FromExtended(string(name)); own != "" {
				devices[own] = int(max(limit.Value(), 0))
			}
		}
		return fleet.Resources{
			Devices: fleet.CountsOf(devices),
			CPU:     fleet.CPU(max(cmp.Or(r.Requests.Cpu().MilliValue(), r.Limits.Cpu().MilliValue()), 0)) * fleet.Core / 1000,
			Memory:  fleet.Bytes(max(cmp.Or(r.Requests.Memory().Value(), r.Limits.Memory().Value()), 0)),
		}
	}
	var peak fleet.Resources
	raise := func(r fleet.Resources) { peak = peak.Max(r) }
	for _, c := range spec.InitContainers {
		if raise(total.Add(of(c.Resources))); c.RestartPolicy != nil && *c.RestartPolicy == core.ContainerRestartPolicyAlways {
			total = total.Add(of(c.Resources))
		}
	}
	for _, c := range spec.Containers {
		total = total.Add(of(c.Resources))
	}
	if raise(total); spec.Resources != nil {
		raise(of(*spec.Resources))
	}
	return peak
}

// Permit refuses a job that only an admin may submit, unless the user is one.
func (s *Spec) Permit(user fleet.User) error {
	if s.Pod == nil || s.Pod.Privileges == "" || user.Role.Allows(fleet.RoleAdmin) {
		return nil
	}
	return fleet.Refuse(fleet.Forbidden, "the pod goes beyond Pod Security's baseline, which needs the role admin: %s", s.Pod.Privileges).Try("do without that, or ask an admin to submit it")
}
