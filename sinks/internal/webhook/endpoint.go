package webhook

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/config/webhookbody"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/sinks/internal/delivery"
)

const pagerDutyURL = "https://events.pagerduty.com/v2/enqueue"

// endpoint makes single calls to one webhook. It reads the secrets each time, so that a rotated or
// mended one takes effect at once.
type endpoint struct {
	config   config.WebhookSink
	template *webhookbody.Template
	client   *http.Client
}

func newEndpoint(c config.WebhookSink, client *http.Client) (*endpoint, error) {
	template, err := webhookbody.New(c.Template, c.Body)
	return &endpoint{config: c, template: template, client: client}, err
}

// body is empty if the template has nothing to say about this event.
func (e *endpoint) body(event webhookbody.Event, inc *incident.Incident, links webhookbody.Links) ([]byte, error) {
	key, err := e.config.APIKey.Read()
	if err != nil {
		return nil, delivery.Misconfigured(fmt.Errorf("apiKey: %w", err))
	}
	body, err := e.template.Render(webhookbody.NewData(event, inc, links, key))
	if err != nil {
		return nil, delivery.Misconfigured(err)
	}
	return body, nil
}

func (e *endpoint) post(ctx context.Context, event webhookbody.Event, inc *incident.Incident, body []byte) error {
	address, addressErr := e.config.URL.Read()
	token, tokenErr := e.config.BearerToken.Read()
	signingKey, signingErr := e.config.SigningKey.Read()
	if err := cmp.Or(addressErr, tokenErr, signingErr); err != nil {
		return delivery.Misconfigured(err)
	}
	if !e.config.URL.IsSet() && e.config.Template == webhookbody.PagerDuty {
		address = pagerDutyURL
	}
	// The ID is the same when an event is sent again, so that a receiver can tell a repeat.
	id := fmt.Sprintf("%s_%s_%d_%s", inc.Cluster, inc.ID, inc.Revision, event)
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	header := http.Header{}
	header.Set("Kubewitness-Event", string(event))
	header.Set("Webhook-Id", id)
	header.Set("Webhook-Timestamp", timestamp)
	if token != "" {
		header.Set("Authorization", "Bearer "+token)
	}
	if signingKey != "" {
		signature, err := sign(signingKey, id, timestamp, body)
		if err != nil {
			return delivery.Misconfigured(err)
		}
		header.Set("Webhook-Signature", signature)
	}
	return delivery.PostJSON(ctx, e.client, address, header, body)
}

// sign follows the Standard Webhooks specification. A key in its form, whsec_ and then base64, stands
// for the decoded bytes, and any other key for itself.
func sign(key, id, timestamp string, body []byte) (string, error) {
	secret := []byte(key)
	if encoded, standard := strings.CutPrefix(key, "whsec_"); standard {
		decoded, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil || len(decoded) == 0 {
			return "", errors.New("the signing key starts with whsec_, and the rest is not base64")
		}
		secret = decoded
	}
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte(id + "." + timestamp + "."))
	mac.Write(body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil)), nil
}

// Probes send each webhook a test incident, and then resolve it.
func Probes(webhooks []config.WebhookSink) []delivery.Probe {
	var probes []delivery.Probe
	for _, w := range webhooks {
		probes = append(probes, delivery.Probe{Sink: Name, Route: w.Name, Timeout: 2 * w.Timeout, Try: func(ctx context.Context) (string, error) {
			e, err := newEndpoint(w, delivery.Client(http.DefaultTransport))
			if err != nil {
				return "", err
			}
			return e.probe(ctx)
		}})
	}
	return probes
}

func (e *endpoint) probe(ctx context.Context) (string, error) {
	inc := webhookbody.Sample("test-"+strings.ToLower(rand.Text()[:8]), time.Now().UTC())
	var sent []string
	for _, event := range []webhookbody.Event{webhookbody.Opened, webhookbody.Resolved} {
		body, err := e.body(event, inc, webhookbody.Links{})
		if err != nil {
			return "", err
		}
		if len(body) > 0 {
			if err := e.post(ctx, event, inc, body); err != nil {
				return "", err
			}
			sent = append(sent, string(event))
		}
		inc.Revision, inc.State = 2, incident.Recovered
	}
	if len(sent) == 0 {
		return "the template gives no body for a test incident, so nothing was sent", nil
	}
	return "sent a test incident as " + strings.Join(sent, " and "), nil
}
