package fill

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/internal/version"
)

const (
	postTime = time.Minute
	// A daemon that asks for patience gets maxTries, a pause apart.
	maxTries, pause = 15, 2 * time.Second
)

// Webhook posts to the daemon as one cluster.
type Webhook struct {
	client *http.Client
	url    *url.URL
}

// NewWebhook reads the address and the credential in an audit webhook's kubeconfig.
func NewWebhook(kubeconfig string) (*Webhook, error) {
	file, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig}).Load()
	if err != nil {
		return nil, fmt.Errorf("--kubeconfig: %w", err)
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("--kubeconfig: %w", err)
	}
	address, err := url.Parse(config.Host)
	if err != nil || !strings.Contains(address.Path, "/audit") {
		return nil, fmt.Errorf("--kubeconfig: its server is %s, which is no audit webhook; give the file in the apiserver's --audit-webhook-config-file", text.Plain(config.Host))
	}
	config.UserAgent, config.Timeout = api.CommandLineAgent+version.String(), postTime
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("--kubeconfig: %w", err)
	}
	return &Webhook{client, address}, nil
}

func (w *Webhook) sayCovered(ctx context.Context, p Period) error {
	covers := url.Values{api.CoversParameter: {p.From.UTC().Format(time.RFC3339Nano) + "/" + p.To.UTC().Format(time.RFC3339Nano)}}
	return w.post(ctx, covers, []byte(`{"kind":"EventList","apiVersion":"audit.k8s.io/v1","items":[]}`))
}

func (w *Webhook) post(ctx context.Context, query url.Values, body []byte) error {
	address := *w.url
	address.RawQuery = query.Encode()
	for try := 1; ; try++ {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), bytes.NewReader(body))
		if err != nil {
			return err
		}
		request.Header.Set("Content-Type", "application/json")
		response, err := w.client.Do(request)
		if err != nil {
			return fmt.Errorf("no answer from the webhook: %w", err)
		}
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 1024)) // The status alone will do.
		response.Body.Close()
		isBusy := response.StatusCode == http.StatusTooManyRequests || response.StatusCode == http.StatusServiceUnavailable
		switch {
		case response.StatusCode == http.StatusOK:
			return nil
		case !isBusy || try == maxTries:
			return fmt.Errorf("the webhook answers: %s (HTTP %d)", text.Plain(strings.TrimSpace(string(reason))), response.StatusCode)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}
