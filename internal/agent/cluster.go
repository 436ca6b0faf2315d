package agent

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ostler-fleet/ostler/internal/agent/courier"
	"github.com/ostler-fleet/ostler/internal/agent/kube"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// Kubernetes says which cluster an agent acts for, and how. With no Role it acts for its own machine.
type Kubernetes struct {
	Role       fleet.ClusterRole `json:"role"`
	Kubeconfig string            `json:"kubeconfig,omitempty"`
	Namespaces []string          `json:"namespaces,omitempty"`
}

// overlay lays flags over what is remembered. What an agent acts for is settled when it joins.
func (k *Kubernetes) overlay(flags Kubernetes, joined bool) (err error) {
	switch {
	case flags.Role == "" || flags.Role == k.Role:
	case joined && k.Role == "":
		return fleet.Refuse(fleet.Conflict, "the agent in this folder acts for a machine, and not for a cluster").Try("give the cluster's agent a --dir of its own")
	case joined:
		return fleet.Refuse(fleet.Conflict, "the agent in this folder has joined as a cluster's %s", k.Role).Try("to change that, remove its node, and join again in an empty folder")
	default:
		k.Role = flags.Role
	}
	if k.Role == "" && (flags.Kubeconfig != "" || flags.Namespaces != nil) {
		return fleet.Refuse(fleet.Invalid, "--kubeconfig and --namespace are for a cluster's agent").Try("add --kubernetes")
	}
	if flags.Namespaces != nil {
		k.Namespaces = nil
	}
	for _, name := range flags.Namespaces {
		if validation.IsDNS1123Label(name) != nil {
			return fleet.Refuse(fleet.Invalid, "%.80q cannot name a namespace", name).Try("see them with: kubectl get namespaces")
		} else if !slices.Contains(k.Namespaces, name) {
			k.Namespaces = append(k.Namespaces, name)
		}
	}
	if flags.Kubeconfig != "" {
		k.Kubeconfig, err = filepath.Abs(flags.Kubeconfig)
	}
	return err
}

func openCluster(ctx context.Context, opts Options, id *identity, files *courier.Courier) (*kube.Cluster, error) {
	k := id.Kubernetes
	if k.Namespaces == nil {
		k.Namespaces = []string{map[fleet.ClusterRole]string{fleet.Executor: "ostler-jobs", fleet.Guard: "ostler-probes"}[k.Role]}
	}
	client, err := kube.Connect(k.Kubeconfig, opts.Log)
	if err != nil {
		return nil, err
	}
	return kube.Open(ctx, kube.Config{
		Dir: filepath.Join(opts.Dir, "cluster"), Name: fmt.Sprintf("%s@%.8s", id.Name, id.CA), Role: k.Role, Namespaces: k.Namespaces, Slots: id.Slots,
		Inputs: files.Inputs, Outputs: files.Outputs, Client: client, Log: opts.Log,
	})
}
