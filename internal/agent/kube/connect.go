package kube

import (
	"context"
	"errors"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/ostler-fleet/ostler/internal/fleet"
)

// manager is ostler's name in objects' managed fields.
const manager = "ostler"

// Connect returns a client for a kubeconfig's current context or, with none named, for the
// cluster that the process is in, or else for the one that kubectl would use.
func Connect(kubeconfig string, log *slog.Logger) (Client, error) {
	klog.SetSlogLogger(log)
	config, err := rest.InClusterConfig()
	if kubeconfig != "" || errors.Is(err, rest.ErrNotInCluster) {
		rules := clientcmd.NewDefaultClientConfigLoadingRules()
		rules.ExplicitPath = kubeconfig
		config, err = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	}
	if clientcmd.IsEmptyConfig(err) {
		err = errors.New("the agent is in none, and has no kubeconfig that names one")
	}
	var client Client
	if err == nil {
		// Each run is a few calls, and client-go's own limit is five a second.
		config.QPS, config.Burst, config.UserAgent = 100, 200, manager
		config.WarningHandler = rest.NoWarnings{}
		client, err = newCoreClient(config)
	}
	if err != nil {
		return nil, fleet.Refuse(fleet.Invalid, "cannot reach a Kubernetes cluster: %s", err).Try("give --kubeconfig FILE, or run the agent in the cluster with a service account")
	}
	return client, nil
}

// checkAccess refuses an account that may not see what the agent has to watch. A server that does not answer is waited for.
func (c *Cluster) checkAccess(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	one := meta.ListOptions{Limit: 1}
	_, err := c.Client.Nodes().List(ctx, one)
	for _, namespace := range c.watched() {
		if err == nil {
			_, err = c.Client.Pods(namespace).List(ctx, one)
		}
		if err == nil {
			_, err = c.Client.Events(namespace).List(ctx, one)
		}
	}
	if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
		return fleet.Refuse(fleet.Forbidden, "Kubernetes refuses the agent: %s", err).Try("give its account the roles in deploy/kubernetes/%s, and check --namespace", c.Role)
	} else if err != nil {
		c.Log.Warn("Kubernetes does not answer; the agent keeps trying", "error", err)
	}
	return nil
}

// watched returns the namespaces whose pods the agent watches.
func (c *Cluster) watched() []string {
	if c.Role == fleet.Guard {
		return []string{meta.NamespaceAll}
	}
	return c.Namespaces
}
