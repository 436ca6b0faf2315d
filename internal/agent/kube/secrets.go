package kube

import (
	"context"
	"slices"
	"strconv"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ostler-fleet/ostler/internal/agent/mask"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// A run's secrets are in a Secret that has its pod's name, from before the pod is asked for until the run has ended.
const secretsVolume, secretsPath = "ostler-secrets", "/ostler/secrets"

func secretKey(i int) string { return strconv.Itoa(i) }

// withoutValues returns secrets as the journal may have them.
func withoutValues(secrets []fleet.SecretUse) []fleet.SecretUse {
	secrets = slices.Clone(secrets)
	for i := range secrets {
		secrets[i].Value = nil
	}
	return secrets
}

// confide gives each of a pod's containers the run's secrets, by reference.
func confide(pod *core.Pod, secrets []fleet.SecretUse) {
	var env []core.EnvVar
	var files []core.KeyToPath
	var mounts []core.VolumeMount
	for i, s := range secrets {
		if s.Env != "" {
			from := &core.SecretKeySelector{LocalObjectReference: core.LocalObjectReference{Name: pod.Name}, Key: secretKey(i)}
			env = append(env, core.EnvVar{Name: s.Env, ValueFrom: &core.EnvVarSource{SecretKeyRef: from}})
		}
		if s.File != "" {
			files = append(files, core.KeyToPath{Key: secretKey(i), Path: s.File})
		}
	}
	if files != nil {
		// The files are root's, and the image's user is not known.
		source := &core.SecretVolumeSource{SecretName: pod.Name, Items: files, DefaultMode: new(int32(0o444))}
		pod.Spec.Volumes = append(pod.Spec.Volumes, core.Volume{Name: secretsVolume, VolumeSource: core.VolumeSource{Secret: source}})
		env = append(env, core.EnvVar{Name: fleet.SecretsVariable, Value: secretsPath})
		mounts = []core.VolumeMount{{Name: secretsVolume, MountPath: secretsPath, ReadOnly: true}}
	}
	for c := range containersOf(&pod.Spec) {
		c.Env, c.VolumeMounts = slices.Concat(env, c.Env), append(c.VolumeMounts, mounts...)
	}
}

// recall finds the values that a run has. After a restart they are its Secret's, since the server's may have changed.
func (s *step) recall(ctx context.Context) error {
	if s.run.mask.Load() != nil {
		return nil
	}
	s.mu.Lock()
	secrets := s.run.offered
	s.mu.Unlock()
	if r := &s.next; r.Secret {
		stored, err := s.Client.Secrets(r.Namespace).Get(ctx, podName(r.Run), meta.GetOptions{})
		if err == nil {
			secrets = slices.Clone(r.Launch.Secrets)
			for i := range secrets {
				secrets[i].Value = stored.Data[secretKey(i)]
			}
		} else if !isRefusal(err) {
			return err
		}
	}
	if len(secrets) == len(s.next.Launch.Secrets) {
		s.run.secrets = secrets
		s.run.mask.Store(mask.Of(secrets))
	}
	return nil
}

func (s *step) createSecret(ctx context.Context, pod *core.Pod) error {
	if !s.next.Secret {
		return nil
	}
	secret := &core.Secret{ObjectMeta: meta.ObjectMeta{Name: pod.Name, Namespace: pod.Namespace, Labels: pod.Labels}, Immutable: new(true), Data: make(map[string][]byte)}
	for i, use := range s.run.secrets {
		secret.Data[secretKey(i)] = use.Value
	}
	if _, err := s.Client.Secrets(pod.Namespace).Create(ctx, secret, meta.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}

// deleteSecret follows the outcome, up to which a restarted executor needs the values.
func (s *step) deleteSecret(ctx context.Context) error {
	r := &s.next
	if !r.Secret {
		return nil
	}
	err := unlessGone(s.Client.Secrets(r.Namespace).Delete(ctx, podName(r.Run), meta.DeleteOptions{}))
	if err != nil && (r.Made || !apierrors.IsForbidden(err)) { // an agent that lacks the role has made none
		return err
	}
	r.Secret, s.run.secrets = false, nil
	return s.commit()
}

// masked returns a view whose messages hold no secret. With no set the values are not known, and every message is hidden.
func (v view) masked(set *mask.Set) view {
	hide := func(message *string) {
		if set != nil {
			*message = set.Text(*message)
		} else if *message != "" {
			*message = mask.Stars
		}
	}
	v.events = slices.Clone(v.events)
	for i := range v.events {
		hide(&v.events[i].Message)
	}
	if v.pod == nil {
		return v
	}
	v.pod = v.pod.DeepCopy()
	hide(&v.pod.Status.Message)
	for i := range v.pod.Status.Conditions {
		hide(&v.pod.Status.Conditions[i].Message)
	}
	for _, c := range statuses(v.pod) {
		for _, state := range []core.ContainerState{c.State, c.LastTerminationState} {
			if state.Waiting != nil {
				hide(&state.Waiting.Message)
			}
			if state.Terminated != nil {
				hide(&state.Terminated.Message)
			}
		}
	}
	return v
}
