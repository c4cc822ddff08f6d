// Package live reads from a live cluster, where the config allows that. It never asks for a Secret,
// and changes nothing but the ConfigMap of holds (configmap.go).
//
// The engine is told which namespaces are Terminating, and what labels they have (namespaces.go). The
// vault is given the objects whose bodies no audit event has brought (collect.go). Incidents are
// told whether what they lost is back (settle.go).
package live

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/internal/version"
)

const maxReplyBytes = 64 << 20

// Client reads from one cluster.
//
// It uses plain HTTP over client-go's credentials: the typed clientset would link, and register at
// start-up, every API type of Kubernetes.
type Client struct {
	http   *http.Client
	server *url.URL
}

// New reads the credentials in a kubeconfig file, or the pod's own if kubeconfig is empty.
// It does not contact the cluster.
func New(kubeconfig string) (*Client, error) {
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
	return &Client{http: client, server: server}, nil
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

// refusal is a reply other than 200.
type refusal struct {
	code   int
	reason string
}

func (r refusal) Error() string { return r.reason }

// codeOf gives the status code of a refusal, and zero for any other error.
func codeOf(err error) int {
	r, _ := errors.AsType[refusal](err)
	return r.code
}

// IsNotFound reports whether an error is the apiserver's word that there is no such object.
func IsNotFound(err error) bool { return codeOf(err) == http.StatusNotFound }

// errTooLarge means that a reply was longer than maxReplyBytes.
var errTooLarge = errors.New("the reply is too large")

// get decodes the reply to one request.
func (c *Client) get(ctx context.Context, path string, query url.Values, reply any) error {
	return c.do(ctx, http.MethodGet, path, query, nil, reply)
}

// do is get with any method. A patch, if there is one, is a JSON merge patch.
func (c *Client) do(ctx context.Context, method, path string, query url.Values, patch []byte, reply any) error {
	address := c.server.JoinPath(path)
	address.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(patch))
	if err != nil {
		return err
	}
	request.Header.Set("Accept", "application/json")
	if patch != nil {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body := &io.LimitedReader{R: response.Body, N: maxReplyBytes}
	if response.StatusCode != http.StatusOK {
		var status struct {
			Message string `json:"message"`
		}
		if json.NewDecoder(body).Decode(&status) != nil || status.Message == "" {
			return refusal{response.StatusCode, response.Status}
		}
		return refusal{response.StatusCode, response.Status + ": " + text.Cut(status.Message, 500)}
	}
	switch err := json.NewDecoder(body).Decode(reply); {
	case err != nil && body.N == 0:
		return errTooLarge
	case err != nil:
		return fmt.Errorf("read the reply: %w", err)
	}
	return nil
}
