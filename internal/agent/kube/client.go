package kube

import (
	"context"
	"errors"
	"io"
	"net/http"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/streaming/pkg/httpstream"
)

// A Client is the part of Kubernetes' API that the agent uses. client-go's typed
// clients would link every API group, and register them all at the start of each command.
type Client interface {
	Nodes() Resource[*core.Node, *core.NodeList]
	Pods(namespace string) Resource[*core.Pod, *core.PodList]
	Events(namespace string) Resource[*core.Event, *core.EventList]
	Secrets(namespace string) Resource[*core.Secret, *core.SecretList]
	Log(ctx context.Context, pod *core.Pod, opts *core.PodLogOptions) (io.ReadCloser, error)
	// Exec runs a command in a container. stdin may be nil.
	Exec(ctx context.Context, namespace, pod, container string, command []string, stdin io.Reader, stdout, stderr io.Writer) error
}

// A Resource is one kind of object, as client-go's typed clients and their fakes offer it.
type Resource[T, List runtime.Object] interface {
	source[List]
	Get(ctx context.Context, name string, opts meta.GetOptions) (T, error)
	Create(ctx context.Context, object T, opts meta.CreateOptions) (T, error)
	Patch(ctx context.Context, name string, kind types.PatchType, patch []byte, opts meta.PatchOptions, subresources ...string) (T, error)
	Delete(ctx context.Context, name string, opts meta.DeleteOptions) error
}

type coreClient struct {
	config     *rest.Config
	rest       rest.Interface
	parameters runtime.ParameterCodec
}

func newCoreClient(config *rest.Config) (Client, error) {
	scheme := runtime.NewScheme()
	err := core.AddToScheme(scheme)
	config.GroupVersion, config.APIPath = &core.SchemeGroupVersion, "/api"
	config.NegotiatedSerializer = rest.CodecFactoryForGeneratedClient(scheme, serializer.NewCodecFactory(scheme)).WithoutConversion()
	client, dialErr := rest.RESTClientFor(config)
	return coreClient{config, client, runtime.NewParameterCodec(scheme)}, errors.Join(err, dialErr)
}

func empty[T any]() *T { return new(T) }

func (c coreClient) Nodes() Resource[*core.Node, *core.NodeList] {
	return gentype.NewClientWithList("nodes", c.rest, c.parameters, "", empty[core.Node], empty[core.NodeList], gentype.PrefersProtobuf[*core.Node]())
}

func (c coreClient) Pods(namespace string) Resource[*core.Pod, *core.PodList] {
	return gentype.NewClientWithList("pods", c.rest, c.parameters, namespace, empty[core.Pod], empty[core.PodList], gentype.PrefersProtobuf[*core.Pod]())
}

func (c coreClient) Events(namespace string) Resource[*core.Event, *core.EventList] {
	return gentype.NewClientWithList("events", c.rest, c.parameters, namespace, empty[core.Event], empty[core.EventList], gentype.PrefersProtobuf[*core.Event]())
}

func (c coreClient) Secrets(namespace string) Resource[*core.Secret, *core.SecretList] {
	return gentype.NewClientWithList("secrets", c.rest, c.parameters, namespace, empty[core.Secret], empty[core.SecretList], gentype.PrefersProtobuf[*core.Secret]())
}

func (c coreClient) Log(ctx context.Context, pod *core.Pod, opts *core.PodLogOptions) (io.ReadCloser, error) {
	return c.rest.Get().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("log").VersionedParams(opts, c.parameters).Stream(ctx)
}

func (c coreClient) Exec(ctx context.Context, namespace, pod, container string, command []string, stdin io.Reader, stdout, stderr io.Writer) error {
	opts := &core.PodExecOptions{Container: container, Command: command, Stdin: stdin != nil, Stdout: true, Stderr: true}
	address := c.rest.Get().Namespace(namespace).Resource("pods").Name(pod).SubResource("exec").VersionedParams(opts, c.parameters).URL()
	stream, err := remotecommand.NewWebSocketExecutor(c.config, http.MethodGet, address.String())
	if err == nil {
		err = stream.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: stdin, Stdout: stdout, Stderr: stderr})
	}
	if refused := (*httpstream.UpgradeFailureError)(nil); errors.As(err, &refused) && refused.Cause != nil {
		return refused.Cause
	}
	return err
}
