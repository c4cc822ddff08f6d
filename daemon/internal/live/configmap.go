package live

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"path"

	"github.com/kubewitness/kubewitness/guard"
)

func configMapPath(namespace, name string) string {
	return path.Join("api/v1/namespaces", namespace, "configmaps", name)
}

// ConfigMap reads a ConfigMap's data, and its resourceVersion.
func (c *Client) ConfigMap(ctx context.Context, namespace, name string) (data map[string]string, version string, err error) {
	var reply struct {
		Metadata struct {
			ResourceVersion string `json:"resourceVersion"`
		} `json:"metadata"`
		Data map[string]string `json:"data"`
	}
	err = c.get(ctx, configMapPath(namespace, name), nil, &reply)
	return reply.Data, reply.Metadata.ResourceVersion, err
}

// PatchConfigMap changes the ConfigMap of holds.
func (c *Client) PatchConfigMap(ctx context.Context, namespace, name string, patch guard.Patch, dryRun bool) error {
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	query := url.Values{}
	if dryRun {
		query.Set("dryRun", "All")
	}
	return c.do(ctx, http.MethodPatch, configMapPath(namespace, name), query, body, new(struct{}))
}
