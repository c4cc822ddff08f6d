package live

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/guard"
)

// Guard says whether the guard's policy is bound in the cluster, and how many namespaces have its label.
func (c *Client) Guard(ctx context.Context) (api.GuardStatus, error) {
	const binding = "kubewitness-guard-enforce" // A Helm release adds a suffix to the name.
	type item struct {
		Metadata struct {
			Name   string            `json:"name"`
			Labels map[string]string `json:"labels"`
		} `json:"metadata"`
	}
	var bindings, namespaces struct {
		Items []item `json:"items"`
	}
	if err := c.get(ctx, "apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings", nil, &bindings); err != nil {
		return api.GuardStatus{}, err
	}
	if err := c.get(ctx, "api/v1/namespaces", url.Values{"labelSelector": {guard.Label}}, &namespaces); err != nil {
		return api.GuardStatus{}, err
	}
	status := api.GuardStatus{Installed: slices.ContainsFunc(bindings.Items, func(b item) bool { return strings.HasPrefix(b.Metadata.Name, binding) })}
	for _, namespace := range namespaces.Items {
		switch namespace.Metadata.Labels[guard.Label] {
		case guard.Enforce:
			status.Enforce++
		case guard.Warn:
			status.Warn++
		}
	}
	return status, nil
}
