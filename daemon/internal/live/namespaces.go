package live

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/kubewitness/kubewitness/audit"
)

const (
	deadline      = 10 * time.Second // for the whole list, every page of it
	pageSize      = "500"
	maxNamespaces = 10_000 // Kubernetes' own scalability limit
)

// Terminating returns all the namespaces that are being deleted, or an error. It never returns
// part of the list, since a namespace that is missing from it is taken to be gone.
func (c *Client) Terminating(ctx context.Context) ([]audit.Object, error) {
	return c.list(ctx, "status.phase=Terminating")
}

// Metadata returns every namespace, for its labels and annotations.
func (c *Client) Metadata(ctx context.Context) ([]audit.Object, error) { return c.list(ctx, "") }

func (c *Client) list(ctx context.Context, fieldSelector string) ([]audit.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, deadline)
	defer cancel()
	var all []audit.Object
	for next := ""; ; {
		page, err := c.page(ctx, fieldSelector, next)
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

// reply is a NamespaceList.
type reply struct {
	Kind     string `json:"kind"`
	Metadata struct {
		Continue string `json:"continue"`
	} `json:"metadata"`
	Items []audit.Object `json:"items"`
}

func (c *Client) page(ctx context.Context, fieldSelector, next string) (*reply, error) {
	query := url.Values{"fieldSelector": {fieldSelector}, "limit": {pageSize}}
	if next != "" {
		query.Set("continue", next)
	}
	var page reply
	switch err := c.get(ctx, "api/v1/namespaces", query, &page); {
	case err != nil:
		return nil, err
	case page.Kind != "NamespaceList":
		return nil, errors.New("the reply is not a NamespaceList: is this address an apiserver?")
	}
	return &page, nil
}
