// Package namespaces asks a live cluster which of its namespaces are Terminating, and what labels
// they have. Listing namespaces is all the access that kubewitness ever uses.
package namespaces

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/internal/version"
)

const (
	deadline      = 10 * time.Second // for the whole list, every page of it
	pageSize      = "500"
	maxPageBytes  = 64 << 20
	maxNamespaces = 10_000 // Kubernetes' own scalability limit
)

// Lister lists one cluster's namespaces.
//
// It uses plain HTTP over client-go's credentials: the typed clientset would link, and register at
// start-up, every API type of Kubernetes.
type Lister struct {
	client *http.Client
	url    *url.URL
}

// New reads the credentials in a kubeconfig file, or the pod's own if kubeconfig is empty.
// It does not contact the cluster.
func New(kubeconfig string) (*Lister, error) {
	config, err := restConfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	config.UserAgent = "kubewitness/" + version.String()
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, fmt.Errorf("the cluster's address: %w", err)
	}
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("the cluster's credentials: %w", err)
	}
	return &Lister{client: client, url: server.JoinPath("api/v1/namespaces")}, nil
}

func restConfig(kubeconfig string) (*rest.Config, error) {
	if kubeconfig == "" {
		config, err := rest.InClusterConfig()
		if err != nil {
			return nil, fmt.Errorf("no in-cluster credentials (outside a pod, name a kubeconfig): %w", err)
		}
		return config, nil
	}
	// Not the deferred loader: given an empty file, that falls back on the pod's own cluster.
	file, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig}).Load()
	if err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("kubeconfig %s has no current-context that names a cluster", kubeconfig)
	}
	if err != nil {
		return nil, fmt.Errorf("kubeconfig %s: %w", kubeconfig, err)
	}
	return config, nil
}

// Terminating returns all the namespaces that are being deleted, or an error. It never returns
// part of the list, since a namespace that is missing from it is taken to be gone.
func (l *Lister) Terminating(ctx context.Context) ([]audit.Object, error) {
	return l.list(ctx, "status.phase=Terminating")
}

// Metadata returns every namespace, for its labels and annotations.
func (l *Lister) Metadata(ctx context.Context) ([]audit.Object, error) { return l.list(ctx, "") }

func (l *Lister) list(ctx context.Context, fieldSelector string) ([]audit.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, deadline)
	defer cancel()
	var all []audit.Object
	for next := ""; ; {
		page, err := l.page(ctx, fieldSelector, next)
		if err != nil {
			return nil, fmt.Errorf("list namespaces: %w", err)
		}
		for _, namespace := range page.Items {
			// These are the limits that an audit event's body has, so that both give the same labels.
			audit.LimitLabels(namespace.Metadata.Labels)
			audit.LimitLabels(namespace.Metadata.Annotations)
			all = append(all, namespace)
		}
		if len(all) > maxNamespaces {
			return nil, fmt.Errorf("list namespaces: more than %d were listed", maxNamespaces)
		}
		next = page.Metadata.Continue
		if next == "" {
			return all, nil
		}
	}
}

// reply is a NamespaceList or a Status.
type reply struct {
	Kind     string `json:"kind"`
	Message  string `json:"message"`
	Metadata struct {
		Continue string `json:"continue"`
	} `json:"metadata"`
	Items []audit.Object `json:"items"`
}

func (l *Lister) page(ctx context.Context, fieldSelector, next string) (*reply, error) {
	query := url.Values{"fieldSelector": {fieldSelector}, "limit": {pageSize}}
	if next != "" {
		query.Set("continue", next)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, l.url.String()+"?"+query.Encode(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	response, err := l.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()

	var page reply
	err = json.NewDecoder(io.LimitReader(response.Body, maxPageBytes)).Decode(&page)
	switch {
	case response.StatusCode != http.StatusOK && page.Message != "":
		return nil, fmt.Errorf("%s: %s", response.Status, text.Cut(page.Message, 500))
	case response.StatusCode != http.StatusOK:
		return nil, errors.New(response.Status)
	case err != nil:
		return nil, fmt.Errorf("read the reply: %w", err)
	case page.Kind != "NamespaceList":
		return nil, errors.New("the reply is not a NamespaceList: is this address an apiserver?")
	}
	return &page, nil
}
