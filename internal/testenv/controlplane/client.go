package controlplane

import (
	"context"
	"net/http"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

// Client makes requests to Kubernetes' core API group, and by an absolute path to any other.
//
// It stands in for client-go's typed client, which imports every API group and an OpenAPI library.
// Compiling those made a first run of the tests much slower, even where no apiserver is installed.
type Client struct{ *rest.RESTClient }

// NewClient gives a client that connects as config says. It fails if config names a file that cannot be read.
func NewClient(config *rest.Config) (Client, error) {
	scheme := runtime.NewScheme()
	must.Do(core.AddToScheme(scheme))

	config = rest.CopyConfig(config)
	config.APIPath = "/api"
	config.GroupVersion = &core.SchemeGroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	client, err := rest.RESTClientFor(config)
	return Client{client}, err
}

// Namespaces gives the cluster's namespaces.
func (c Client) Namespaces() Resource[core.Namespace] {
	return Resource[core.Namespace]{client: c, name: "namespaces"}
}

// Pods gives the pods of a namespace.
func (c Client) Pods(namespace string) Resource[core.Pod] {
	return Resource[core.Pod]{c, namespace, "pods"}
}

// ConfigMaps gives the ConfigMaps of a namespace.
func (c Client) ConfigMaps(namespace string) Resource[core.ConfigMap] {
	return Resource[core.ConfigMap]{c, namespace, "configmaps"}
}

// Secrets gives the Secrets of a namespace.
func (c Client) Secrets(namespace string) Resource[core.Secret] {
	return Resource[core.Secret]{c, namespace, "secrets"}
}

// ServiceAccounts gives the service accounts of a namespace.
func (c Client) ServiceAccounts(namespace string) Resource[core.ServiceAccount] {
	return Resource[core.ServiceAccount]{c, namespace, "serviceaccounts"}
}

// PersistentVolumeClaims gives the volume claims of a namespace.
func (c Client) PersistentVolumeClaims(namespace string) Resource[core.PersistentVolumeClaim] {
	return Resource[core.PersistentVolumeClaim]{c, namespace, "persistentvolumeclaims"}
}

// Resource is the objects of type T in one namespace, or in the whole cluster if they have no namespace.
type Resource[T any] struct {
	client    Client
	namespace string
	name      string
}

// request speaks protobuf, as the programs that are built on client-go do.
func (r Resource[T]) request(method string) *rest.Request {
	return r.client.Verb(method).UseProtobufAsDefault().NamespaceIfScoped(r.namespace, r.namespace != "").Resource(r.name)
}

// Get reads one object.
func (r Resource[T]) Get(ctx context.Context, name string) (*T, error) {
	object, err := r.request(http.MethodGet).Name(name).Do(ctx).Get()
	if err != nil {
		return nil, err
	}
	return any(object).(*T), nil
}

// List asks for all the objects, and reports only whether the apiserver gave them.
func (r Resource[T]) List(ctx context.Context) error {
	return r.request(http.MethodGet).Do(ctx).Error()
}

// Create makes an object.
func (r Resource[T]) Create(ctx context.Context, object *T) error {
	return r.request(http.MethodPost).Body(object).Do(ctx).Error()
}

// Patch changes an object. A server-side apply needs a field manager, so every patch names one.
func (r Resource[T]) Patch(ctx context.Context, name string, kind types.PatchType, patch string) error {
	return r.request(http.MethodPatch).SetHeader("Content-Type", string(kind)).Name(name).Param("fieldManager", "test").
		Body([]byte(patch)).Do(ctx).Error()
}

// Delete deletes one object.
func (r Resource[T]) Delete(ctx context.Context, name string) error {
	return r.request(http.MethodDelete).Name(name).Body(&meta.DeleteOptions{}).Do(ctx).Error()
}

// DeleteCollection deletes all the objects with one request.
func (r Resource[T]) DeleteCollection(ctx context.Context) error {
	return r.request(http.MethodDelete).Body(&meta.DeleteOptions{}).Do(ctx).Error()
}
